// Command compat runs part of the integration tests on each supported Kubernetes version.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
)

var supportedVersions = []string{"1.25.3", "1.29.4", "1.32.3", "1.34.3", controlplane.Version}

// defaultTests between them make each kind of request that the product knows, and meet each way in
// which API servers and controller managers differ.
var defaultTests = []string{
	// The drop-in's writes, and their preconditions.
	"ParitySilentNode", "ParityPodsOfASilentNode", "ParityEvents", "ParityLifecycleTaints", "ParityBetaLabels",
	"ParityTolerationsDecide", "ParityEvictionIsACondition", "ParityFullDisruption", "WritesCarryOurName",
	"StatusPostedMeanwhile", "TaintAddedDuringOurWrite", "PodThatTakesTheName", "NodeThatTakesTheName",
	// Watches, lists and the election.
	"StalledLeaseWatch", "StalledPodWatch", "APIServerRestart", "StandbyThatTakesOver", "SIGTERMStopsWriting",
	"PodsAreFollowed", "PodBoundBetween", "NodeWhosePodsAreUnknown", "MostlyTaintedCluster", "PodsThatTakeTraffic",
	// Installation.
	"CheckPassesAndChangesNothing", "ServingGuardsMetrics", "TheOperatorRole", "FlowSchemasCatch",
	"BesideKubeControllerManager", "MigrationAndRollback",
	// Options.
	"DegradedNodesAreReported", "PauseHoldsSurvives", "BudgetWaitAsks", "DryRunFollows",
	"PolicySchema", "PolicyFields", "PolicyExamples", "PoliciesComeAndGo", "ScopedPauseEnds",
	"ABadRepairIsRefused",
	// Subcommands.
	"StatusGivesEachPods", "HistoryTells", "SimulationAgrees", "StatusNamesWhatWasHit",
}

func main() {
	tests := flag.String("run", "^Test("+strings.Join(defaultTests, "|")+")", "the tests to run, as for go test")
	flag.Parse()
	versions := supportedVersions
	if flag.NArg() > 0 {
		versions = flag.Args()
	}
	if err := run(versions, *tests); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(versions []string, tests string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var failures error
	for _, version := range versions {
		fmt.Println("== Kubernetes", version)
		if err := test(ctx, version, tests); err != nil {
			failures = errors.Join(failures, fmt.Errorf("on Kubernetes %s: %w", version, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return failures
}

func test(ctx context.Context, version, tests string) error {
	root, err := controlplane.RepositoryRoot()
	if err != nil {
		return err
	}
	cmd := command(ctx, "go", "test", "-count=1", "-run="+tests, "./test/integration")
	cmd.Dir = root
	if version != controlplane.Version {
		assets, err := install(ctx, version)
		if err != nil {
			return err
		}
		cmd.Env = append(os.Environ(), "KUBEBUILDER_ASSETS="+assets)
	}
	return cmd.Run()
}

// install returns the folder of a version's programs, which it fetches on first use.
func install(ctx context.Context, version string) (string, error) {
	dir, err := controlplane.CacheDir(version)
	if err != nil {
		return "", err
	}
	assets := filepath.Join(dir, "bin")
	if _, err := os.Stat(filepath.Join(assets, "kube-apiserver")); err == nil {
		return assets, nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return "", fmt.Errorf("install micromamba, or put kube-apiserver and kube-controller-manager in %s", assets)
	}
	fmt.Println("Installing it from conda-forge into", dir)
	create := command(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+version)
	if err := create.Run(); err != nil {
		return "", fmt.Errorf("micromamba: %w", err)
	}
	return assets, nil
}

func command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd
}
