package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// kubectlFlags are the flags by which kubectl finds a cluster.
type kubectlFlags struct {
	config *genericclioptions.ConfigFlags
	// own holds those that the command did not have already.
	own *pflag.FlagSet
}

// addKubectlFlags shares the command's --kubeconfig, and makes --server another name for its --master.
// With a nil timeout there is no --request-timeout.
func addKubectlFlags(fs *pflag.FlagSet, kubeconfig, master, timeout *string) kubectlFlags {
	f := kubectlFlags{config: genericclioptions.NewConfigFlags(false), own: pflag.NewFlagSet("kubectl", pflag.ContinueOnError)}
	// Nodes have no namespace, and nothing is cached.
	f.config.Namespace, f.config.CacheDir, f.config.KubeConfig = nil, nil, nil
	f.config.APIServer, f.config.Timeout = master, timeout
	f.config.AddFlags(f.own)
	f.config.KubeConfig = kubeconfig
	fs.AddFlagSet(f.own)
	return f
}

// given names those that are on the command line.
func (f kubectlFlags) given() string {
	var names []string
	f.own.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			names = append(names, "--"+flag.Name)
		}
	})
	return strings.Join(names, ", ")
}

// Load makes no request.
func (f kubectlFlags) Load() (*rest.Config, error) {
	// With no kubeconfig, kubectl dials localhost:8080. An error helps more.
	clientcmd.ClusterDefaults.Server = ""
	loader := f.config.ToRawKubeConfigLoader()
	if rules, ok := loader.ConfigAccess().(*clientcmd.ClientConfigLoadingRules); ok {
		// Migration would move files in the home folder, and fails where there is none.
		rules.MigrationRules = nil
	}
	config, err := loader.ClientConfig()
	switch {
	case err == nil:
		return config, nil
	case errors.Is(err, genericclioptions.ErrEmptyConfig):
		err = errors.New("none names a server")
	case f.given() != "":
		return nil, fmt.Errorf("invalid %s or kubeconfig: %w", f.given(), err)
	}
	return nil, fmt.Errorf("invalid --kubeconfig %q: want a readable kubeconfig there, in $KUBECONFIG or in ~/.kube/config: %w", *f.config.KubeConfig, err)
}

// operatorFlags find a cluster as kubectl does, and the manager's records in it.
type operatorFlags struct {
	kubectl kubectlFlags
	home    records.Home
}

// addOperatorFlags also has a shell complete the command's arguments, which are nodes.
func addOperatorFlags(command *cobra.Command) *operatorFlags {
	fs, defaults := command.Flags(), options.New().LeaderElection
	f := &operatorFlags{kubectl: addKubectlFlags(fs,
		fs.String("kubeconfig", "", "Path of the kubeconfig. Without it: $KUBECONFIG, then ~/.kube/config."),
		fs.String("master", "", "Address of the API server, in place of the kubeconfig's."),
		new(kube.RequestTimeout.String()))}
	command.ValidArgsFunction = f.completeNodes
	fs.StringVar(&f.home.Name, "leader-elect-resource-name", defaults.ResourceName, "As given to the manager.")
	fs.StringVar(&f.home.Namespace, "leader-elect-resource-namespace", defaults.ResourceNamespace, "As given to the manager.")
	return f
}

func (f *operatorFlags) connect() (*status.Reader, error) {
	config, err := f.kubectl.Load()
	if err != nil {
		return nil, err
	}
	config.UserAgent, config.QPS, config.ContentType = records.FieldManager, -1, runtime.ContentTypeProtobuf
	reader := &status.Reader{Home: f.home}
	config.Wrap(reader.Clock.Wrap)
	if reader.Client, err = kubernetes.NewForConfig(config); err == nil {
		reader.Cluster, err = kube.NewClient(config, rate.NewLimiter(rate.Inf, 0))
	}
	return reader, err
}
