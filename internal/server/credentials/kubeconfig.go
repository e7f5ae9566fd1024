package credentials

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// requirements say how complete a kubeconfig's successor must be. A file that was cut short often
// still parses, so a successor must have all that the original had.
type requirements struct {
	// standsAlone is false for a file that is only one part of a merged $KUBECONFIG.
	standsAlone    bool
	hasCredentials bool
}

func requirementsOf(path string, content []byte) requirements {
	kubeconfig, err := parse(path, content)
	if err != nil {
		return requirements{}
	}
	config, err := restConfig(kubeconfig)
	if err != nil {
		return requirements{}
	}
	return requirements{standsAlone: true, hasCredentials: hasCredentials(config)}
}

// check says why content cannot take the place of the original kubeconfig, or returns nil if it can.
func (r requirements) check(path string, content []byte) error {
	kubeconfig, err := parse(path, content)
	if err != nil {
		return err
	}
	if !r.standsAlone {
		return nil
	}
	config, err := restConfig(kubeconfig)
	if err != nil {
		return err
	}
	if r.hasCredentials && !hasCredentials(config) {
		return errors.New("it has no credentials")
	}
	return checkCertificate(config, time.Now())
}

// checkCertificate fails if a config has a client certificate that cannot be used now.
func checkCertificate(config *rest.Config, now time.Time) error {
	if _, err := rest.TLSConfigFor(config); err != nil {
		return err
	}
	cert, err := ClientCertificate(config)
	if err != nil || cert == nil {
		return err
	}
	if now.Before(cert.NotBefore) || now.After(cert.NotAfter) {
		return fmt.Errorf("its certificate is only valid from %s to %s",
			cert.NotBefore.Format(time.RFC3339), cert.NotAfter.Format(time.RFC3339))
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

func hasCredentials(c *rest.Config) bool {
	hasCertificate := len(c.CertData) > 0 || c.CertFile != ""
	hasToken := c.BearerToken != "" || c.BearerTokenFile != ""
	hasPlugin := c.ExecProvider != nil || c.AuthProvider != nil
	return hasCertificate || hasToken || hasPlugin || c.Username != ""
}
