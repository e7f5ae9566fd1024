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
	"strconv"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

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
	var err error
	if options.Binaries == (Binaries{}) {
		if options.Binaries, err = FindBinaries(ctx, os.Stderr); err != nil {
			return nil, err
		}
	}
	cp := &ControlPlane{options: options}
	if cp.Dir, err = os.MkdirTemp("", "control-plane-"); err != nil {
		return nil, err
	}
	cp.tokenWebhook = httptest.NewServer(&cp.tokens)
	if err := cp.start(ctx); err != nil {
		return nil, errors.Join(err, cp.Stop())
	}
	return cp, nil
}

func (cp *ControlPlane) start(ctx context.Context) error {
	var err error
	if cp.port, err = process.FreePort(); err != nil {
		return err
	}
	cp.URL = "https://" + process.Loopback(cp.port)
	if err := cp.writeCredentials(); err != nil {
		return err
	}
	if cp.Config, err = cp.ConfigFor("admin", "system:masters"); err != nil {
		return err
	}
	if cp.Client, err = kubernetes.NewForConfig(cp.Config); err != nil {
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

func (cp *ControlPlane) writeCredentials() error {
	var err error
	if cp.CA, err = NewCA(); err != nil {
		return err
	}
	frontProxyCA, err := NewCA()
	if err != nil {
		return err
	}
	serving, err := cp.CA.ServingCertificate()
	if err != nil {
		return err
	}
	serviceAccountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	for name, data := range map[string][]byte{
		"ca.crt": cp.CA.PEM(), "front-proxy-ca.crt": frontProxyCA.PEM(),
		"apiserver.crt": serving.Cert, "apiserver.key": serving.Key, "sa.key": serviceAccountKey,
	} {
		if err := os.WriteFile(cp.path(name), data, 0o600); err != nil {
			return err
		}
	}
	return WriteKubeconfig(cp.path("token-webhook.conf"), &rest.Config{Host: cp.tokenWebhook.URL})
}

// StartAPIServer starts the API server again after StopAPIServer, on the same port, and waits until it is ready.
func (cp *ControlPlane) StartAPIServer(ctx context.Context) error {
	apiServer, err := cp.run(exec.Command(cp.options.Binaries.APIServer, append([]string{
		"--etcd-servers=" + cp.etcdURL,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--secure-port=" + strconv.Itoa(cp.port),
		"--tls-cert-file=" + cp.path("apiserver.crt"),
		"--tls-private-key-file=" + cp.path("apiserver.key"),
		"--client-ca-file=" + cp.path("ca.crt"),
		"--requestheader-client-ca-file=" + cp.path("front-proxy-ca.crt"),
		"--requestheader-username-headers=X-Remote-User",
		"--authentication-token-webhook-config-file=" + cp.path("token-webhook.conf"),
		"--authentication-token-webhook-version=v1",
		"--authorization-mode=RBAC",
		"--service-account-issuer=" + cp.URL,
		"--service-account-key-file=" + cp.path("sa.key"),
		"--service-account-signing-key-file=" + cp.path("sa.key"),
		"--service-cluster-ip-range=10.96.0.0/24",
		"--disable-admission-plugins=ServiceAccount",
	}, cp.options.APIServerFlags...)...))
	if err != nil {
		return err
	}
	cp.mu.Lock()
	cp.apiServer = apiServer
	cp.mu.Unlock()
	var unready error
	if err := apiServer.WaitUntil(ctx, "become ready", func() bool {
		time.Sleep(100 * time.Millisecond) // Checks take CPU from the starting server.
		err := cp.checkReady(ctx)
		if ctx.Err() == nil {
			unready = err
		}
		return err == nil
	}); err != nil {
		return errors.Join(err, unready)
	}
	return nil
}

func (cp *ControlPlane) checkReady(ctx context.Context) error {
	if err := cp.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
		return err
	}
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, corev1.NamespaceNodeLease} {
		if _, err := cp.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// APIServer returns the API server's current process, to freeze it or read its log.
func (cp *ControlPlane) APIServer() *process.Process {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	return cp.apiServer
}

// StopAPIServer kills the API server, as a crash would. etcd keeps running.
func (cp *ControlPlane) StopAPIServer() { cp.APIServer().Kill() }

// StartControllerManager runs the real kube-controller-manager with the given identity, and does not
// wait for it. It serves nothing unless flags set --secure-port.
func (cp *ControlPlane) StartControllerManager(config *rest.Config, flags ...string) (*process.Process, error) {
	kubeconfig, err := cp.Kubeconfig(config)
	if err != nil {
		return nil, err
	}
	return cp.run(exec.Command(cp.options.Binaries.ControllerManager, append([]string{
		"--kubeconfig=" + kubeconfig,
		"--bind-address=127.0.0.1",
		"--secure-port=0",
		"--service-account-private-key-file=" + cp.path("sa.key"),
		"--flex-volume-plugin-dir=" + cp.path("flex-volume"),
	}, flags...)...))
}

// StartScheduler runs a kube-scheduler as an administrator, and does not wait for it.
func (cp *ControlPlane) StartScheduler(path string) (*process.Process, error) {
	kubeconfig, err := cp.Kubeconfig(cp.Config)
	if err != nil {
		return nil, err
	}
	return cp.run(exec.Command(path, "--kubeconfig="+kubeconfig, "--bind-address=127.0.0.1", "--secure-port=0"))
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

func (cp *ControlPlane) run(cmd *exec.Cmd) (*process.Process, error) {
	child, err := process.Start(cmd, cp.Dir)
	if err != nil {
		return nil, err
	}
	cp.mu.Lock()
	defer cp.mu.Unlock()
	cp.children = append(cp.children, child)
	return child, nil
}

func (cp *ControlPlane) path(name string) string { return filepath.Join(cp.Dir, name) }
