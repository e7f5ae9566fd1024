package main

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/featuregate"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cluster"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/plain"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/serving"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// managerFlags are those of the manager itself, which check takes too.
type managerFlags struct {
	set     *pflag.FlagSet
	gates   map[string]bool
	options *options.Options
	serving *serving.Options
	logging *logsapi.LoggingConfiguration
}

func addManagerFlags(fs *pflag.FlagSet) *managerFlags {
	f := &managerFlags{set: fs, options: options.New(), serving: serving.NewOptions(), logging: logsapi.NewLoggingConfiguration()}
	f.options.AddFlags(fs)
	fs.StringVar(&f.options.Context, "context", "", "The kubeconfig context to use, for check or --dry-run.")
	f.serving.AddFlags(fs)
	logsapi.AddFlags(f.logging, fs)
	fs.Var(cliflag.NewMapStringBool(&f.gates), "feature-gates", "Pairs of Name=true or Name=false, for the logging library's gates: "+gateNames()+".")
	return f
}

func newFeatureGates() featuregate.MutableVersionedFeatureGate {
	gates := featuregate.NewFeatureGate()
	utilruntime.Must(logsapi.AddFeatureGates(gates))
	return gates
}

func gateNames() string { return fmt.Sprint(slices.Sorted(maps.Keys(newFeatureGates().GetAll()))) }

// useHomeKubeconfig is for what changes nothing. A manager that acts must never find a cluster by accident.
func (f *managerFlags) useHomeKubeconfig() {
	o := f.options
	if _, err := os.Stat(clientcmd.RecommendedHomeFile); err == nil && len(o.Kubeconfigs()) == 0 && o.Master == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		o.Kubeconfig = clientcmd.RecommendedHomeFile
	}
}

// apply validates every flag, sets logging up and loads the kubeconfig. It makes no request.
func (f *managerFlags) apply() (*rest.Config, error) {
	if err := f.options.Validate(); err != nil {
		return nil, err
	}
	if format := f.logging.Format; format != logsapi.DefaultLogFormat && format != logsapi.JSONLogFormat {
		return nil, fmt.Errorf("invalid --logging-format %q: want text or json", format)
	}
	if period := f.logging.FlushFrequency.Duration.Duration; period <= 0 {
		return nil, fmt.Errorf("invalid --log-flush-frequency %q: want a duration above 0", period)
	}
	gates := newFeatureGates()
	if err := gates.SetFromMap(f.gates); err != nil {
		return nil, fmt.Errorf("invalid --feature-gates: want names among %s: %w", gateNames(), err)
	}
	streams := &logsapi.LoggingOptions{ErrorStream: plain.Log(os.Stderr), InfoStream: plain.Log(os.Stdout)}
	if err := logsapi.ValidateAndApplyWithOptions(f.logging, streams, gates); err != nil {
		return nil, fmt.Errorf("invalid -v, --vmodule or --logging-format: %w", err)
	}
	config, err := f.options.RESTConfig()
	if err != nil {
		return nil, err
	}
	return config, f.serving.Validate()
}

// operatorFlags find a cluster as kubectl does, and the manager's records in it.
type operatorFlags struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	home      records.Home
}

// addOperatorFlags also has a shell complete the command's arguments, which are nodes.
func addOperatorFlags(command *cobra.Command) *operatorFlags {
	f, fs := &operatorFlags{rules: clientcmd.NewDefaultClientConfigLoadingRules()}, command.Flags()
	command.ValidArgsFunction = f.completeNodes
	// Migration would move files in the home folder, and fails where there is none.
	f.rules.MigrationRules = nil
	defaults := options.New().LeaderElection
	fs.StringVar(&f.rules.ExplicitPath, "kubeconfig", "", "Path of the kubeconfig. Without it: $KUBECONFIG, then ~/.kube/config.")
	fs.StringVar(&f.overrides.CurrentContext, "context", "", "The kubeconfig context to use.")
	fs.StringVar(&f.overrides.ClusterInfo.Server, "master", "", "Address of the API server, in place of the kubeconfig's.")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ContextOverrideFlags.ClusterName.BindStringFlag(fs, &f.overrides.Context.Cluster)
	names.ContextOverrideFlags.AuthInfoName.BindStringFlag(fs, &f.overrides.Context.AuthInfo)
	names.ClusterOverrideFlags.APIServer.BindStringFlag(fs, &f.overrides.ClusterInfo.Server)
	names.AuthOverrideFlags.Token.BindStringFlag(fs, &f.overrides.AuthInfo.Token)
	names.AuthOverrideFlags.Impersonate.BindStringFlag(fs, &f.overrides.AuthInfo.Impersonate)
	names.AuthOverrideFlags.ImpersonateGroups.BindStringArrayFlag(fs, &f.overrides.AuthInfo.ImpersonateGroups)
	fs.StringVar(&f.home.Name, "leader-elect-resource-name", defaults.ResourceName, "As given to the manager.")
	fs.StringVar(&f.home.Namespace, "leader-elect-resource-namespace", defaults.ResourceNamespace, "As given to the manager.")
	return f
}

func (f *operatorFlags) connect() (*status.Reader, error) {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(f.rules, &f.overrides).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("invalid --kubeconfig %q: want a readable kubeconfig there, in $KUBECONFIG or in ~/.kube/config: %w", f.rules.ExplicitPath, err)
	}
	config.UserAgent, config.Timeout, config.QPS = records.FieldManager, cluster.RequestTimeout, -1
	reader := &status.Reader{Home: f.home}
	config.Wrap(reader.Clock.Wrap)
	config.ContentType = runtime.ContentTypeProtobuf
	if reader.Client, err = kubernetes.NewForConfig(config); err == nil {
		reader.Cluster, err = cluster.NewClient(config, rate.NewLimiter(rate.Inf, 0))
	}
	return reader, err
}
