// Package integration tests the built binary against a real kube-apiserver and etcd.
//
// Tests named TestParity* describe stock behaviour. With -stock their subject is the real
// kube-controller-manager instead.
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
)

// The tests mostly wait, so more of them run at once than there are cores. Each needs a control plane.
const defaultParallelism = "8"

var (
	stock = flag.Bool("stock", false, "run the TestParity tests against kube-controller-manager")

	binary        harness.Binary
	controlPlanes pool
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if err := flag.Set("test.parallel", defaultParallelism); err != nil {
		return err
	}
	flag.Parse()
	klog.SetLogger(klog.Logger{}) // The harness's informers would report every fault that a test injects.

	dir, err := os.MkdirTemp("", "integration-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, controlPlanes.stop(), os.RemoveAll(dir)) }()
	if controlPlanes.binaries, err = controlplane.FindBinaries(context.Background(), os.Stderr); err != nil {
		return err
	}
	if !*stock {
		if binary, err = harness.Build(context.Background(), dir); err != nil {
			return err
		}
	}
	m.Run()
	return nil
}

// must ends the test on an error.
func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
