package main

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/pflag"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/featuregate"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// managerFlags are the flags of the manager itself. The check command takes them too.
type managerFlags struct {
	set          *pflag.FlagSet
	kubectl      *kubectlFlags
	featureGates map[string]bool
	options      *options.Options
	serving      *server.Options
	logging      *logsapi.LoggingConfiguration
}

func addManagerFlags(fs *pflag.FlagSet) *managerFlags {
	f := &managerFlags{
		set:     fs,
		options: options.New(),
		serving: server.NewOptions(),
		logging: logsapi.NewLoggingConfiguration(),
	}
	f.options.AddFlags(fs)
	// One timeout for all requests would end the watches.
	f.kubectl = addKubectlFlags(fs, &f.options.Kubeconfig, &f.options.Master, noRequestTimeout)
	f.serving.AddFlags(fs)
	logsapi.AddFlags(f.logging, fs)
	fs.Var(cliflag.NewMapStringBool(&f.featureGates), "feature-gates",
		"Pairs of Name=true or Name=false, for the logging library's gates: "+featureGateNames()+".")
	return f
}

func newFeatureGates() featuregate.MutableVersionedFeatureGate {
	gates := featuregate.NewFeatureGate()
	utilruntime.Must(logsapi.AddFeatureGates(gates))
	return gates
}

func featureGateNames() string {
	return fmt.Sprint(slices.Sorted(maps.Keys(newFeatureGates().GetAll())))
}

// findClusterAsKubectl lets kubectl's flags and ~/.kube/config choose the cluster. It is only for
// commands that change nothing: a manager that acts must never find a cluster by accident.
func (f *managerFlags) findClusterAsKubectl() {
	inPod := os.Getenv("KUBERNETES_SERVICE_HOST") != ""
	clusterIsNamed := inPod || len(f.options.Kubeconfigs()) > 0 || f.options.Master != ""
	if f.kubectl.given() != "" || !clusterIsNamed {
		f.options.Source = f.kubectl
	}
}

// forFlagz returns the flags that /flagz lists. kubectl's are left out, since one of them is a token.
func (f *managerFlags) forFlagz() *pflag.FlagSet {
	listed := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.set.VisitAll(func(flag *pflag.Flag) {
		if f.kubectl.set.Lookup(flag.Name) == nil {
			listed.AddFlag(flag)
		}
	})
	return listed
}

// apply validates every flag, sets logging up and loads the kubeconfig. It makes no request.
func (f *managerFlags) apply() (*rest.Config, error) {
	if err := f.options.Validate(); err != nil {
		return nil, err
	}
	if err := f.setUpLogging(); err != nil {
		return nil, err
	}
	config, err := f.options.RESTConfig()
	if err != nil {
		return nil, err
	}
	return config, f.serving.Validate()
}

func (f *managerFlags) setUpLogging() error {
	format := f.logging.Format
	if format != logsapi.DefaultLogFormat && format != logsapi.JSONLogFormat {
		return fmt.Errorf("invalid --logging-format %q: want text or json", format)
	}
	flushPeriod := f.logging.FlushFrequency.Duration.Duration
	if flushPeriod <= 0 {
		return fmt.Errorf("invalid --log-flush-frequency %q: want a duration above 0", flushPeriod)
	}
	gates := newFeatureGates()
	if err := gates.SetFromMap(f.featureGates); err != nil {
		return fmt.Errorf("invalid --feature-gates: want names among %s: %w", featureGateNames(), err)
	}
	streams := &logsapi.LoggingOptions{ErrorStream: plain.Log(os.Stderr), InfoStream: plain.Log(os.Stdout)}
	if err := logsapi.ValidateAndApplyWithOptions(f.logging, streams, gates); err != nil {
		return fmt.Errorf("invalid -v, --vmodule or --logging-format: %w", err)
	}
	return nil
}
