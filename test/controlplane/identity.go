package controlplane

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ConfigFor returns a client configuration for any user, by client certificate, with no rate limit.
func (cp *ControlPlane) ConfigFor(user string, groups ...string) (*rest.Config, error) {
	pair, err := cp.CA.ClientCertificate(user, groups, year)
	if err != nil {
		return nil, err
	}
	return &rest.Config{
		Host:            cp.URL,
		TLSClientConfig: rest.TLSClientConfig{CAData: cp.CA.PEM(), CertData: pair.Cert, KeyData: pair.Key},
		ContentConfig:   rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
		UserAgent:       "harness",
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}, nil
}

// TokenFor returns a bearer token that the API server accepts as any user.
func (cp *ControlPlane) TokenFor(user string, groups ...string) string {
	token := rand.Text()
	cp.tokens.users.Store(token, authenticationv1.UserInfo{Username: user, Groups: groups})
	return token
}

// Kubeconfig writes config to a new file that lasts as long as the control plane.
func (cp *ControlPlane) Kubeconfig(config *rest.Config) (string, error) {
	dir, err := os.MkdirTemp(cp.Dir, "identity-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "kubeconfig")
	return path, WriteKubeconfig(path, config)
}

// WriteKubeconfig writes config to path in place, with its credentials embedded as kubeadm does.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "test"
	cluster := &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}
	user := &clientcmdapi.AuthInfo{
		ClientCertificateData: config.CertData,
		ClientKeyData:         config.KeyData,
		Token:                 config.BearerToken,
	}
	kubeconfig := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
	return clientcmd.WriteToFile(kubeconfig, path)
}

// tokenReviewer is the API server's authentication webhook. Unlike a token file, it can learn new users.
type tokenReviewer struct{ users sync.Map }

func (t *tokenReviewer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review authenticationv1.TokenReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if user, known := t.users.Load(review.Spec.Token); known {
		review.Status.Authenticated = true
		review.Status.User = user.(authenticationv1.UserInfo)
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_ = json.NewEncoder(w).Encode(review) // Fails only if the API server has gone.
}
