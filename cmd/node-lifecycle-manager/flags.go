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

// managerFlags are those of the manager itself, which check takes too.
type managerFlags struct {
	set     *pflag.FlagSet
	kubectl kubectlFlags
	gates   map[string]bool
	options *options.Options
	serving *server.Options
	logging *logsapi.LoggingConfiguration
}

func addManagerFlags(fs *pflag.FlagSet) *managerFlags {
	f := &managerFlags{set: fs, options: options.New(), serving: server.NewOptions(), logging: logsapi.NewLoggingConfiguration()}
	f.options.AddFlags(fs)
	// One timeout for all requests would cut the watches.
	f.kubectl = addKubectlFlags(fs, &f.options.Kubeconfig, &f.options.Master, nil)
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

// findAsKubectl is for what changes nothing. A manager that acts must never find a cluster by accident.
func (f *managerFlags) findAsKubectl() {
	o := f.options
	if f.kubectl.given() != "" || len(o.Kubeconfigs()) == 0 && o.Master == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		o.Source = &f.kubectl
	}
}

// shown are the flags that /flagz lists. kubectl's are left out, since one of them is a token.
func (f *managerFlags) shown() *pflag.FlagSet {
	shown := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.set.VisitAll(func(flag *pflag.Flag) {
		if f.kubectl.own.Lookup(flag.Name) == nil {
			shown.AddFlag(flag)
		}
	})
	return shown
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
