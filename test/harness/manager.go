// Package harness builds and runs the real node-lifecycle-manager binary, and installs its manifests.
// It serves the tests, the demo, the soak and the benchmark. Package controlplane gives them an API server,
// and the packages below this one play the rest of a cluster:
//
//   - kubelet sends the heartbeats of simulated nodes, and can stop or delay them.
//   - bmc answers for the power of their machines.
//   - stateful runs a StatefulSet with a volume, to time a failover.
//   - proxy stands between the manager and the API server, and makes requests fail.
//   - recorder keeps every version of the nodes, pods and events.
//   - objects builds nodes and pods, and process runs programs.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

// Log lines of the manager that mark a change of its state.
const (
	LogSynced        = "Caches are synced for nodes, Leases and pods"
	LogLeading       = "Started leading"
	LogWaitingForAPI = "Waiting for the API server"
	LogBlind         = "Cannot hear heartbeats"
	LogSightIsBack   = "Can hear heartbeats again"
	LogLostLease     = "Lost the leader Lease"
)

// Binary is the path of a node-lifecycle-manager executable.
type Binary string

// Build compiles the checkout's command into dir, unless NODE_LIFECYCLE_MANAGER_BINARY names a ready one.
func Build(ctx context.Context, dir string) (Binary, error) {
	if path := os.Getenv("NODE_LIFECYCLE_MANAGER_BINARY"); path != "" {
		return Binary(path), nil
	}
	root, err := controlplane.RepositoryRoot()
	if err != nil {
		return "", err
	}
	path, err := filepath.Abs(filepath.Join(dir, "node-lifecycle-manager"))
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-tags=grpcnotrace", "-ldflags=-s -w", "-o", path, "./cmd/node-lifecycle-manager")
	cmd.Dir = root
	// An interrupted build leaves its work folder behind, so keep that where the caller cleans up.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOTMPDIR="+filepath.Dir(path))
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("building node-lifecycle-manager: %w\n%s", err, output)
	}
	return Binary(path), nil
}

// Command prepares a run that cannot fall back on the user's own cluster.
func (b Binary) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(b), args...)
	cmd.Env = append(os.Environ(), "HOME="+os.DevNull, "KUBECONFIG=", "KUBERNETES_MASTER=", "KUBERNETES_SERVICE_HOST=")
	return cmd
}

// Start runs the manager in the background, with its log in logDir.
func (b Binary) Start(logDir string, args ...string) (*process.Process, error) {
	return process.Start(b.Command(context.Background(), args...), logDir)
}

// Result is the outcome of a run to completion.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs the binary to completion, as for a subcommand. A non-zero exit is a result, not an error.
func (b Binary) Run(ctx context.Context, args ...string) (Result, error) {
	var stdout, stderr bytes.Buffer
	cmd := b.Command(ctx, args...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	result := Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		// The program ran. That is an error only if ctx cut it short.
		return result, ctx.Err()
	}
	return result, err
}
