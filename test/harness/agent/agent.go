// Package agent builds and runs the real node-lifecycle-agent, on machines whose watchdogs are stand-ins.
package agent

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

// Namespace has the agents' records.
const Namespace = "node-lifecycle-watchdog"

// Build compiles the checkout's agent into dir, and returns its path.
func Build(ctx context.Context, dir string) (string, error) {
	root, err := controlplane.RepositoryRoot()
	if err != nil {
		return "", err
	}
	path, err := filepath.Abs(filepath.Join(dir, "node-lifecycle-agent"))
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", path, "./cmd/node-lifecycle-agent")
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building node-lifecycle-agent: %w\n%s", err, output)
	}
	return path, nil
}

// Install applies the shipped namespace and rights of the agents, and the manager's rights to their records.
func Install(ctx context.Context, cp *controlplane.ControlPlane) error {
	return harness.ApplyManifest(ctx, cp.Config, "watchdog/rbac.yaml")
}

// Identity returns the credentials that the manual gives a node's agent.
func Identity(cp *controlplane.ControlPlane, node string) (*rest.Config, error) {
	return cp.ConfigFor("node-lifecycle-agent:"+node, "node-lifecycle-agents")
}
