package server

import (
	"slices"

	"github.com/spf13/pflag"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	serveroptions "k8s.io/apiserver/pkg/server/options"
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

	// The library's help for these flags describes defaults that are not ours.
	const sameAsManager = "Defaults to the manager's own server and credentials."
	fs.Lookup("authorization-always-allow-paths").Usage = "Paths that anyone may read; each may end in *. " +
		"/healthz, /livez and /readyz are open in any case."
	fs.Lookup("authentication-kubeconfig").Usage = "Kubeconfig with which to ask the API server " +
		"who a client is. " + sameAsManager
	fs.Lookup("authorization-kubeconfig").Usage = "Kubeconfig with which to ask the API server " +
		"what a client may read. " + sameAsManager
}

func (o *Options) enabled() bool { return o.secure.BindPort != 0 }

// Kubeconfigs returns the kubeconfig files that the serving flags name, each once.
func (o *Options) Kubeconfigs() []string {
	if !o.enabled() {
		return nil
	}
	var paths []string
	for _, path := range []string{o.authentication.RemoteKubeConfigFile, o.authorization.RemoteKubeConfigFile} {
		if path != "" && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Permissions returns what the manager's own user must be allowed in order to serve. It needs none for
// a job that has a kubeconfig of its own.
func (o *Options) Permissions() []authorizationv1.ResourceAttributes {
	if !o.enabled() {
		return nil
	}
	type permission = authorizationv1.ResourceAttributes
	var needed []permission
	if o.authorization.RemoteKubeConfigFile == "" {
		needed = append(needed,
			permission{Verb: "create", Group: authorizationv1.GroupName, Resource: "subjectaccessreviews"})
	}
	if o.authentication.RemoteKubeConfigFile != "" {
		return needed
	}
	needed = append(needed, permission{Verb: "create", Group: authenticationv1.GroupName, Resource: "tokenreviews"})
	if o.authentication.SkipInClusterLookup {
		return needed
	}
	for _, verb := range []string{"get", "list", "watch"} {
		needed = append(needed, permission{
			Verb:      verb,
			Resource:  "configmaps",
			Namespace: metav1.NamespaceSystem,
			Name:      authenticationConfigMap,
		})
	}
	return needed
}
