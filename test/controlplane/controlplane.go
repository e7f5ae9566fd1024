// Package controlplane runs a real etcd, kube-apiserver and kube-controller-manager on the loopback
// interface, for Kubernetes 1.25 and later.
package controlplane

import (
	"context"
	"errors"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

// Options changes how a control plane starts. The zero value works.
type Options struct {
	// Binaries defaults to what FindBinaries returns.
	Binaries Binaries
	// EtcdFlags and APIServerFlags follow the built-in flags, and so override them.
	EtcdFlags, APIServerFlags []string
	// FillEtcd runs before the API server first starts. The API server's keys begin with /registry.
	FillEtcd func(context.Context, *clientv3.Client) error
}

// ControlPlane is a running etcd and kube-apiserver. RBAC is on, and so is default admission, except
// that pods need no ServiceAccount.
type ControlPlane struct {
	// Dir holds data, credentials and logs until Stop.
	Dir string
	URL string
	CA  *CA
	// Config and Client act as a cluster administrator.
	Config *rest.Config
	Client kubernetes.Interface
	Etcd   *clientv3.Client

	options      Options
	port         int
	etcdURL      string
	etcdServer   *process.Process
	tokens       tokenReviewer
	tokenWebhook *httptest.Server

	mu        sync.Mutex
	apiServer *process.Process
	children  []*process.Process
}

// Start returns a control plane that is ready. The context bounds only the start; call Stop to end it.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	if options.Binaries == (Binaries{}) {
		found, err := FindBinaries(ctx, os.Stderr)
		if err != nil {
			return nil, err
		}
		options.Binaries = found
	}
	dir, err := os.MkdirTemp("", "control-plane-")
	if err != nil {
		return nil, err
	}
	cp := &ControlPlane{Dir: dir, options: options}
	cp.tokenWebhook = httptest.NewServer(&cp.tokens)
	if err := cp.start(ctx); err != nil {
		return nil, errors.Join(err, cp.Stop())
	}
	return cp, nil
}

func (cp *ControlPlane) start(ctx context.Context) error {
	if err := cp.prepareAccess(); err != nil {
		return err
	}
	if err := cp.writeCredentials(); err != nil {
		return err
	}
	if err := cp.startEtcd(ctx); err != nil {
		return err
	}
	if cp.options.FillEtcd != nil {
		if err := cp.options.FillEtcd(ctx, cp.Etcd); err != nil {
			return err
		}
	}
	return cp.StartAPIServer(ctx)
}

// prepareAccess chooses the API server's address, and makes its authority and the administrator's client.
func (cp *ControlPlane) prepareAccess() error {
	var err error
	cp.port, err = process.FreePort()
	if err != nil {
		return err
	}
	cp.URL = "https://" + process.Loopback(cp.port)
	cp.CA, err = NewCA()
	if err != nil {
		return err
	}
	cp.Config, err = cp.ConfigFor("admin", "system:masters")
	if err != nil {
		return err
	}
	cp.Client, err = kubernetes.NewForConfig(cp.Config)
	return err
}

// StartControllerManager runs the real kube-controller-manager with the given identity, and does not
// wait for it. It serves nothing unless flags set --secure-port.
func (cp *ControlPlane) StartControllerManager(config *rest.Config, flags ...string) (*process.Process, error) {
	kubeconfig, err := cp.Kubeconfig(config)
	if err != nil {
		return nil, err
	}
	builtIn := []string{
		"--kubeconfig=" + kubeconfig,
		"--bind-address=127.0.0.1",
		"--secure-port=0",
		"--service-account-private-key-file=" + cp.path(serviceAccountKeyFile),
		"--flex-volume-plugin-dir=" + cp.path("flex-volume"),
	}
	return cp.run(cp.options.Binaries.ControllerManager, builtIn, flags)
}

// StartScheduler runs a kube-scheduler as an administrator, and does not wait for it.
func (cp *ControlPlane) StartScheduler(path string) (*process.Process, error) {
	kubeconfig, err := cp.Kubeconfig(cp.Config)
	if err != nil {
		return nil, err
	}
	return cp.run(path, []string{"--kubeconfig=" + kubeconfig, "--bind-address=127.0.0.1", "--secure-port=0"})
}

// Stop kills every process of the control plane and removes its files.
func (cp *ControlPlane) Stop() error {
	if cp.Etcd != nil {
		_ = cp.Etcd.Close() // It reports its own cancellation as an error.
	}
	cp.mu.Lock()
	defer cp.mu.Unlock()
	for _, child := range slices.Backward(cp.children) {
		child.Kill()
	}
	cp.tokenWebhook.Close()
	return os.RemoveAll(cp.Dir)
}

// run starts a program that Stop will end. Of the lists of flags, a later one overrides an earlier one.
func (cp *ControlPlane) run(program string, flags ...[]string) (*process.Process, error) {
	child, err := process.Start(exec.Command(program, slices.Concat(flags...)...), cp.Dir)
	if err != nil {
		return nil, err
	}
	cp.mu.Lock()
	defer cp.mu.Unlock()
	cp.children = append(cp.children, child)
	return child, nil
}

func (cp *ControlPlane) path(name string) string { return filepath.Join(cp.Dir, name) }
