package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authorization/path"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	cliflag "k8s.io/component-base/cli/flag"
)

// Validate reports the first bad value, in one line that names its flag. It reads the files that the
// flags name, and makes no request.
func (o *Options) Validate() error {
	if port := o.secure.BindPort; port < 0 || port > math.MaxUint16 {
		return fmt.Errorf("invalid --secure-port \"%d\": want a port from 1 to 65535, or 0 for no serving", port)
	}
	if errs := o.authentication.Validate(); len(errs) > 0 {
		return fmt.Errorf("invalid --requestheader flags: %w", errs[0])
	}
	for _, rule := range slices.Concat(o.tlsRules(), o.delegationRules()) {
		if rule.err != nil {
			oneLine := strings.Join(strings.Fields(rule.err.Error()), " ")
			return fmt.Errorf("invalid --%s: want %s: %s", rule.flag, rule.accepts, oneLine)
		}
	}
	return nil
}

// rule is what one flag accepts, and why its value is not that. err is nil for a good value.
type rule struct {
	flag    string
	accepts string
	err     error
}

func (o *Options) tlsRules() []rule {
	const keyPair = "a readable certificate and its key"
	s := o.secure
	cert := s.ServerCert.CertKey
	_, ciphersErr := cliflag.TLSCipherSuites(s.CipherSuites)
	_, curvesErr := cliflag.TLSCurvePreferences(s.CurvePreferences)
	_, versionErr := cliflag.TLSVersion(s.MinTLSVersion)
	return []rule{
		{"tls-cert-file or --tls-private-key-file", keyPair, checkKeyPair(cert.CertFile, cert.KeyFile)},
		{"tls-sni-cert-key", keyPair, checkNamedKeyPairs(s.SNICertKeys)},
		{"tls-cipher-suites", "names that --help lists", ciphersErr},
		{"tls-curve-preferences", "numbers of TLS curves", curvesErr},
		{"tls-min-version", "one of " + strings.Join(cliflag.TLSPossibleVersions(), ", "), versionErr},
		{"http2-max-streams-per-connection", "a whole number, 0 or more", notNegative(s.HTTP2MaxStreamsPerConnection)},
	}
}

func (o *Options) delegationRules() []rule {
	const (
		pemFile    = "a readable PEM file"
		kubeconfig = "a readable kubeconfig"
		ttl        = "a duration, 0 or more"
	)
	authn := o.authentication
	authz := o.authorization
	_, pathsErr := path.NewAuthorizer(authz.AlwaysAllowPaths)
	return []rule{
		{"client-ca-file", pemFile, checkCA(authn.ClientCert.ClientCA)},
		{"requestheader-client-ca-file", pemFile, checkCA(authn.RequestHeader.ClientCAFile)},
		{"authentication-kubeconfig", kubeconfig, checkKubeconfig(authn.RemoteKubeConfigFile)},
		{"authorization-kubeconfig", kubeconfig, checkKubeconfig(authz.RemoteKubeConfigFile)},
		{"authentication-token-webhook-cache-ttl", ttl, notNegative(authn.CacheTTL)},
		{"authorization-webhook-cache-authorized-ttl", ttl, notNegative(authz.AllowCacheTTL)},
		{"authorization-webhook-cache-unauthorized-ttl", ttl, notNegative(authz.DenyCacheTTL)},
		{"authorization-always-allow-paths", "paths, each of which may end in *", pathsErr},
	}
}

func notNegative[T int | time.Duration](value T) error {
	if value < 0 {
		return fmt.Errorf("got %v", value)
	}
	return nil
}

func checkKeyPair(certFile, keyFile string) error {
	if certFile == "" && keyFile == "" {
		return nil
	}
	if certFile == "" || keyFile == "" {
		return errors.New("got only one of the two")
	}
	_, err := tls.LoadX509KeyPair(certFile, keyFile)
	return err
}

func checkNamedKeyPairs(pairs []cliflag.NamedCertKey) error {
	for _, pair := range pairs {
		if err := checkKeyPair(pair.CertFile, pair.KeyFile); err != nil {
			return err
		}
	}
	return nil
}

func checkCA(file string) error {
	if file == "" {
		return nil
	}
	_, err := certutil.CertsFromFile(file)
	return err
}

func checkKubeconfig(file string) error {
	if file == "" {
		return nil
	}
	config, err := loadKubeconfig(file)
	if err != nil {
		return err
	}
	// To build a client is to read the certificates that the kubeconfig names.
	_, err = kubernetes.NewForConfig(config)
	return err
}
