package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

// programs are the executables that a run needs.
type programs struct {
	manager    harness.Binary
	leaseWatch string
	// current and old are the control planes of two versions of Kubernetes.
	current, old controlplane.Binaries
}

// findPrograms finds or builds every program first, so that a long run cannot end for want of one.
func findPrograms(ctx context.Context, o options) (programs, error) {
	var found programs
	var err error
	found.current, err = controlplane.FindBinaries(ctx, os.Stderr)
	if err != nil {
		return programs{}, err
	}
	if slices.Contains(o.scenarios, oldScenario) {
		found.old, err = findOldKubernetes(ctx, o.oldDir)
		if err != nil {
			const advice = "run make test-compat VERSIONS=" + oldVersion +
				", give --old-kubernetes, or leave it out of --scenario"
			return programs{}, fmt.Errorf("scenario %s needs Kubernetes %s (%s): %w",
				oldScenario, oldVersion, advice, err)
		}
	}
	if !o.measures(ours) {
		return found, nil
	}
	log.Print("Building node-lifecycle-manager and the bare watch")
	found.manager, err = harness.Build(ctx, o.out)
	if err != nil {
		return programs{}, err
	}
	found.leaseWatch, err = buildLeaseWatch(ctx, o.out)
	return found, err
}

func findOldKubernetes(ctx context.Context, dir string) (controlplane.Binaries, error) {
	if dir == "" {
		cache, err := controlplane.CacheDir(oldVersion)
		if err != nil {
			return controlplane.Binaries{}, err
		}
		dir = filepath.Join(cache, "bin")
	}
	return controlplane.BinariesFrom(ctx, dir, os.Stderr)
}

// buildLeaseWatch compiles the bare watch as the manager is compiled, and returns its path.
func buildLeaseWatch(ctx context.Context, dir string) (string, error) {
	root, err := controlplane.RepositoryRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "leasewatch")
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", path, "./test/bench/leasewatch")
	build.Dir = root
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building the bare watch: %w\n%s", err, output)
	}
	return path, nil
}
