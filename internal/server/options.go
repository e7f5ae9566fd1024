// Package server is the HTTPS port: open health routes, and metrics and
// profiles for clients that the API server vouches for.
package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authorization/path"
	serveroptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/client-go/kubernetes"
	certutil "k8s.io/client-go/util/cert"
	cliflag "k8s.io/component-base/cli/flag"
)

const (
	component   = "node-lifecycle-manager"
	defaultPort = 10277
)

// Options holds the serving flags, spelled as in kube-controller-manager.
type Options struct {
	secure         *serveroptions.SecureServingOptions
	authentication *serveroptions.DelegatingAuthenticationOptions
	authorization  *serveroptions.DelegatingAuthorizationOptions
	profiling      bool
}

// NewOptions returns the defaults.
func NewOptions() *Options {
	o := &Options{
		secure:         serveroptions.NewSecureServingOptions(),
		authentication: serveroptions.NewDelegatingAuthenticationOptions(),
		authorization:  serveroptions.NewDelegatingAuthorizationOptions(),
		profiling:      true,
	}
	o.secure.BindPort = defaultPort
	// Without a folder, the self-signed certificate stays in memory.
	o.secure.ServerCert.CertDirectory = ""
	o.secure.ServerCert.PairName = component
	return o
}

// AddFlags binds every option to its flag.
func (o *Options) AddFlags(fs *pflag.FlagSet) {
	o.secure.AddFlags(fs)
	o.authentication.AddFlags(fs)
	o.authorization.AddFlags(fs)
	fs.BoolVar(&o.profiling, "profiling", o.profiling, "Serve /debug/pprof/ to authorized clients.")
	fs.Lookup("authorization-always-allow-paths").Usage = "Paths that anyone may read; each may end in *. /healthz, /livez and /readyz are open in any case."
	fs.Lookup("authentication-kubeconfig").Usage = "Kubeconfig with which to ask the API server who a client is. Defaults to the manager's own server and credentials."
	fs.Lookup("authorization-kubeconfig").Usage = "Kubeconfig with which to ask the API server what a client may read. Defaults to the manager's own server and credentials."
}

// Kubeconfigs returns the kubeconfig files that the serving flags name.
func (o *Options) Kubeconfigs() []string {
	if o.secure.BindPort == 0 {
		return nil
	}
	paths := []string{o.authentication.RemoteKubeConfigFile, o.authorization.RemoteKubeConfigFile}
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

// Permissions returns what serving needs the main kubeconfig's user to be allowed.
func (o *Options) Permissions() []authorizationv1.ResourceAttributes {
	if o.secure.BindPort == 0 {
		return nil
	}
	var needed []authorizationv1.ResourceAttributes
	if o.authorization.RemoteKubeConfigFile == "" {
		needed = append(needed, authorizationv1.ResourceAttributes{Verb: "create", Group: authorizationv1.GroupName, Resource: "subjectaccessreviews"})
	}
	if o.authentication.RemoteKubeConfigFile != "" {
		return needed
	}
	needed = append(needed, authorizationv1.ResourceAttributes{Verb: "create", Group: authenticationv1.GroupName, Resource: "tokenreviews"})
	if !o.authentication.SkipInClusterLookup {
		for _, verb := range []string{"get", "list", "watch"} {
			needed = append(needed, authorizationv1.ResourceAttributes{
				Verb: verb, Resource: "configmaps", Namespace: metav1.NamespaceSystem, Name: authenticationConfigMap,
			})
		}
	}
	return needed
}

// Validate reports the first bad value, in one line that names its flag. It
// reads the files that the flags name, and makes no request.
func (o *Options) Validate() error {
	if port := o.secure.BindPort; port < 0 || port > 65535 {
		return fmt.Errorf("invalid --secure-port \"%d\": want a port from 1 to 65535, or 0 for no serving", port)
	}
	if errs := o.authentication.Validate(); len(errs) > 0 {
		return fmt.Errorf("invalid --requestheader flags: %w", errs[0])
	}
	_, ciphersErr := cliflag.TLSCipherSuites(o.secure.CipherSuites)
	_, curvesErr := cliflag.TLSCurvePreferences(o.secure.CurvePreferences)
	_, versionErr := cliflag.TLSVersion(o.secure.MinTLSVersion)
	_, pathsErr := path.NewAuthorizer(o.authorization.AlwaysAllowPaths)
	pair := o.secure.ServerCert.CertKey
	for _, rule := range []struct {
		flag, accepts string
		err           error
	}{
		{"tls-cert-file or --tls-private-key-file", "a readable certificate and its key", checkKeyPair(pair.CertFile, pair.KeyFile)},
		{"tls-sni-cert-key", "a readable certificate and its key", checkNamedKeyPairs(o.secure.SNICertKeys)},
		{"tls-cipher-suites", "names that --help lists", ciphersErr},
		{"tls-curve-preferences", "numbers of TLS curves", curvesErr},
		{"tls-min-version", "one of " + strings.Join(cliflag.TLSPossibleVersions(), ", "), versionErr},
		{"http2-max-streams-per-connection", "a whole number, 0 or more", notNegative(o.secure.HTTP2MaxStreamsPerConnection)},
		{"client-ca-file", "a readable PEM file", checkCA(o.authentication.ClientCert.ClientCA)},
		{"requestheader-client-ca-file", "a readable PEM file", checkCA(o.authentication.RequestHeader.ClientCAFile)},
		{"authentication-kubeconfig", "a readable kubeconfig", checkKubeconfig(o.authentication.RemoteKubeConfigFile)},
		{"authorization-kubeconfig", "a readable kubeconfig", checkKubeconfig(o.authorization.RemoteKubeConfigFile)},
		{"authentication-token-webhook-cache-ttl", "a duration, 0 or more", notNegative(o.authentication.CacheTTL)},
		{"authorization-webhook-cache-authorized-ttl", "a duration, 0 or more", notNegative(o.authorization.AllowCacheTTL)},
		{"authorization-webhook-cache-unauthorized-ttl", "a duration, 0 or more", notNegative(o.authorization.DenyCacheTTL)},
		{"authorization-always-allow-paths", "paths, each of which may end in *", pathsErr},
	} {
		if rule.err != nil {
			return fmt.Errorf("invalid --%s: want %s: %s", rule.flag, rule.accepts, strings.Join(strings.Fields(rule.err.Error()), " "))
		}
	}
	return nil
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
	if err == nil {
		_, err = kubernetes.NewForConfig(config)
	}
	return err
}
