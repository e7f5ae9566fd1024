package options

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Source is another way to find a cluster than Kubeconfig and Master. Its errors are passed on as they are.
type Source interface {
	Load() (*rest.Config, error)
}

// Kubeconfigs returns the files that RESTConfig reads. There are none in a pod that uses its service account.
func (o *Options) Kubeconfigs() []string {
	if o.Kubeconfig != "" {
		return []string{o.Kubeconfig}
	}
	paths := filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar))
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// RESTConfig loads the client configuration. It makes no request.
func (o *Options) RESTConfig() (*rest.Config, error) {
	config, err := o.findCluster()
	if err != nil {
		return nil, err
	}
	// This finds an unusable certificate now, and not at the first request.
	if _, err := rest.TLSConfigFor(config); err != nil {
		return nil, o.invalidKubeconfig(err)
	}
	if _, _, err := rest.DefaultServerUrlFor(config); err != nil {
		return nil, fmt.Errorf("invalid --master or kubeconfig server %q: want a URL or host:port", config.Host)
	}
	config.UserAgent = component
	config.ContentType = o.ContentType
	config.AcceptContentTypes = o.ContentType + "," + runtime.ContentTypeJSON
	config.QPS = float32(o.QPS)
	config.Burst = o.Burst
	return config, nil
}

func (o *Options) findCluster() (*rest.Config, error) {
	if o.Source != nil {
		return o.Source.Load()
	}
	config, err := o.loadKubeconfig()
	if err != nil {
		return nil, o.invalidKubeconfig(err)
	}
	return config, nil
}

// loadKubeconfig never reads ~/.kube/config, so that a manager cannot find a cluster by accident.
func (o *Options) loadKubeconfig() (*rest.Config, error) {
	paths := o.Kubeconfigs()
	if len(paths) == 0 && o.Master == "" {
		return rest.InClusterConfig()
	}
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: paths}
	if len(paths) == 1 {
		// Only an explicit path is an error if its file is missing.
		rules.ExplicitPath = paths[0]
	}
	loaded, err := rules.Load()
	if err != nil {
		return nil, err
	}
	overrides := &clientcmd.ConfigOverrides{}
	overrides.ClusterInfo.Server = o.Master
	return clientcmd.NewNonInteractiveClientConfig(*loaded, "", overrides, nil).ClientConfig()
}

func (o *Options) invalidKubeconfig(cause error) error {
	paths := strings.Join(o.Kubeconfigs(), string(filepath.ListSeparator))
	oneLine := strings.Join(strings.Fields(cause.Error()), " ")
	return fmt.Errorf("invalid --kubeconfig %q: want a readable kubeconfig there or in $KUBECONFIG, "+
		"or a pod's service account: %s", paths, oneLine)
}
