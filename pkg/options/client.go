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

// Source is another way to find a cluster. Its errors are passed on as they are.
type Source interface {
	Load() (*rest.Config, error)
}

// Kubeconfigs returns the files that RESTConfig reads; none in a pod that uses
// its service account.
func (o *Options) Kubeconfigs() []string {
	if o.Kubeconfig != "" {
		return []string{o.Kubeconfig}
	}
	return slices.DeleteFunc(filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)),
		func(path string) bool { return path == "" })
}

// RESTConfig loads the client configuration. It makes no request.
func (o *Options) RESTConfig() (*rest.Config, error) {
	load := o.loadConfig
	if o.Source != nil {
		load = o.Source.Load
	}
	config, err := load()
	if err != nil && o.Source != nil {
		return nil, err
	} else if err == nil {
		// Finds unusable certificates now rather than at the first request.
		_, err = rest.TLSConfigFor(config)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid --kubeconfig %q: want a readable kubeconfig there or in $KUBECONFIG, or a pod's service account: %s",
			strings.Join(o.Kubeconfigs(), string(filepath.ListSeparator)), strings.Join(strings.Fields(err.Error()), " "))
	}
	if _, _, err := rest.DefaultServerUrlFor(config); err != nil {
		return nil, fmt.Errorf("invalid --master or kubeconfig server %q: want a URL or host:port", config.Host)
	}
	config.UserAgent = component
	config.ContentType = o.ContentType
	config.AcceptContentTypes = o.ContentType + "," + runtime.ContentTypeJSON
	config.QPS, config.Burst = float32(o.QPS), o.Burst
	return config, nil
}

func (o *Options) loadConfig() (*rest.Config, error) {
	paths := o.Kubeconfigs()
	if len(paths) == 0 && o.Master == "" {
		return rest.InClusterConfig()
	}
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: paths}
	if len(paths) == 1 {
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
