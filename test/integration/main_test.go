// Package integration tests the built binary against a real kube-apiserver and etcd.
//
// A test belongs here if only those can show its point: the shape of a patch, a precondition, RBAC, admission,
// watches and lists, the election, signals, serving, or a subcommand. What the manager decides, and when, is tested
// far more cheaply by the scenarios in internal/sim.
//
// Tests named TestParity* describe stock behaviour. With -stock their subject is the real
// kube-controller-manager instead.
//
// The helpers_* files hold what the tests share. A helper named await* waits for a condition, and ends the test if
// that does not come. A test sleeps only where its point is that nothing happens, through nothingHappensFor.
package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/agent"
)

// defaultParallelism is how many tests run at once. The tests mostly wait, so it is more than there are cores.
// Each needs a control plane, which takes about five seconds of CPU to start and 300 MB to run. Tests that are short
// of CPU miss their deadlines, so raise it with -parallel only where cores are idle.
const defaultParallelism = "8"

var (
	stock = flag.Bool("stock", false, "run the TestParity tests against kube-controller-manager")

	binary        harness.Binary
	controlPlanes pool
	agentBinary   string
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	if err := flag.Set("test.parallel", defaultParallelism); err != nil {
		return err
	}
	flag.Parse()
	klog.SetLogger(klog.Logger{}) // The harness's informers would report every fault that a test injects.

	buildDir, err := os.MkdirTemp("", "integration-")
	if err != nil {
		return err
	}
	err = findPrograms(buildDir)
	if err == nil {
		m.Run()
	}
	return errors.Join(err, controlPlanes.stop(), os.RemoveAll(buildDir))
}

// findPrograms finds the control plane's programs, and builds ours unless stock is the subject.
func findPrograms(buildDir string) error {
	var err error
	controlPlanes.binaries, err = controlplane.FindBinaries(context.Background(), os.Stderr)
	if err != nil {
		return err
	}
	if *stock {
		return nil
	}
	// A build in the middle of the run would take the CPU from the tests beside it.
	agentBinary, err = agent.Build(context.Background(), buildDir)
	if err != nil {
		return err
	}
	binary, err = harness.Build(context.Background(), buildDir)
	return err
}
