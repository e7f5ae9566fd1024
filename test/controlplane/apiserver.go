package controlplane

import (
	"context"
	"errors"
	"os"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

// The files in Dir that the API server reads.
const (
	caFile                = "ca.crt"
	frontProxyCAFile      = "front-proxy-ca.crt"
	servingCertFile       = "apiserver.crt"
	servingKeyFile        = "apiserver.key"
	serviceAccountKeyFile = "sa.key"
	tokenWebhookFile      = "token-webhook.conf"
)

// readinessInterval is long, because each check takes CPU from the starting server.
const readinessInterval = 100 * time.Millisecond

func (cp *ControlPlane) writeCredentials() error {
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
	files := map[string][]byte{
		caFile:                cp.CA.PEM(),
		frontProxyCAFile:      frontProxyCA.PEM(),
		servingCertFile:       serving.Cert,
		servingKeyFile:        serving.Key,
		serviceAccountKeyFile: serviceAccountKey,
	}
	for name, data := range files {
		if err := os.WriteFile(cp.path(name), data, 0o600); err != nil {
			return err
		}
	}
	return WriteKubeconfig(cp.path(tokenWebhookFile), &rest.Config{Host: cp.tokenWebhook.URL})
}

func (cp *ControlPlane) apiServerFlags() []string {
	return []string{
		"--etcd-servers=" + cp.etcdURL,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--secure-port=" + strconv.Itoa(cp.port),
		"--tls-cert-file=" + cp.path(servingCertFile),
		"--tls-private-key-file=" + cp.path(servingKeyFile),
		"--client-ca-file=" + cp.path(caFile),
		"--requestheader-client-ca-file=" + cp.path(frontProxyCAFile),
		"--requestheader-username-headers=X-Remote-User",
		"--authentication-token-webhook-config-file=" + cp.path(tokenWebhookFile),
		"--authentication-token-webhook-version=v1",
		"--authorization-mode=RBAC",
		"--service-account-issuer=" + cp.URL,
		"--service-account-key-file=" + cp.path(serviceAccountKeyFile),
		"--service-account-signing-key-file=" + cp.path(serviceAccountKeyFile),
		"--service-cluster-ip-range=10.96.0.0/24",
		"--disable-admission-plugins=ServiceAccount",
	}
}

// StartAPIServer starts the API server again after StopAPIServer, on the same port, and waits until it is ready.
func (cp *ControlPlane) StartAPIServer(ctx context.Context) error {
	apiServer, err := cp.run(cp.options.Binaries.APIServer, cp.apiServerFlags(), cp.options.APIServerFlags)
	if err != nil {
		return err
	}
	cp.mu.Lock()
	cp.apiServer = apiServer
	cp.mu.Unlock()
	return cp.waitUntilReady(ctx, apiServer)
}

func (cp *ControlPlane) waitUntilReady(ctx context.Context, apiServer *process.Process) error {
	var lastReason error
	err := apiServer.WaitUntil(ctx, "become ready", func() bool {
		time.Sleep(readinessInterval)
		reason := cp.checkReady(ctx)
		if ctx.Err() == nil {
			lastReason = reason // A check that ran out of time says nothing about the server.
		}
		return reason == nil
	})
	if err != nil {
		return errors.Join(err, lastReason)
	}
	return nil
}

// checkReady also wants the built-in namespaces, which the API server creates after it calls itself ready.
func (cp *ControlPlane) checkReady(ctx context.Context) error {
	readyz := cp.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0)
	if err := readyz.Do(ctx).Error(); err != nil {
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
