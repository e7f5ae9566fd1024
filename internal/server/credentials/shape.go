package credentials

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// shape is how complete a kubeconfig is. A file that was cut short often still
// parses, so its successor must be at least as complete.
type shape struct {
	standsAlone   bool // not just one part of a merged $KUBECONFIG
	authenticates bool
}

func shapeOf(path string, content []byte) shape {
	kubeconfig, err := parse(path, content)
	if err != nil {
		return shape{}
	}
	config, err := restConfig(kubeconfig)
	if err != nil {
		return shape{}
	}
	return shape{standsAlone: true, authenticates: authenticates(config)}
}

// admits says why content cannot take the place of a kubeconfig of this shape.
func (s shape) admits(path string, content []byte) error {
	kubeconfig, err := parse(path, content)
	if err != nil || !s.standsAlone {
		return err
	}
	config, err := restConfig(kubeconfig)
	if err != nil {
		return err
	}
	if s.authenticates && !authenticates(config) {
		return errors.New("it holds no credentials")
	}
	if _, err := rest.TLSConfigFor(config); err != nil {
		return err
	}
	cert, err := ClientCertificate(config)
	if err != nil || cert == nil {
		return err
	}
	if now := time.Now(); now.Before(cert.NotBefore) || now.After(cert.NotAfter) {
		return fmt.Errorf("its certificate is only valid from %s to %s", cert.NotBefore.Format(time.RFC3339), cert.NotAfter.Format(time.RFC3339))
	}
	return nil
}

func parse(path string, content []byte) (*clientcmdapi.Config, error) {
	kubeconfig, err := clientcmd.Load(content)
	if err != nil {
		return nil, err
	}
	if clientcmdapi.IsConfigEmpty(kubeconfig) {
		return nil, errors.New("it is empty")
	}
	// Paths inside a kubeconfig are relative to it.
	for _, cluster := range kubeconfig.Clusters {
		cluster.LocationOfOrigin = path
	}
	for _, user := range kubeconfig.AuthInfos {
		user.LocationOfOrigin = path
	}
	return kubeconfig, clientcmd.ResolveLocalPaths(kubeconfig)
}

func restConfig(kubeconfig *clientcmdapi.Config) (*rest.Config, error) {
	return clientcmd.NewNonInteractiveClientConfig(*kubeconfig, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}

func authenticates(c *rest.Config) bool {
	return len(c.CertData) > 0 || c.CertFile != "" || c.BearerToken != "" || c.BearerTokenFile != "" ||
		c.Username != "" || c.ExecProvider != nil || c.AuthProvider != nil
}
