package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubectlFlags are the flags by which kubectl finds a cluster. They come from client-go, since
// cli-runtime would link in kustomize for the same flags.
type kubectlFlags struct {
	// kubeconfig and master point to the values of the command's own flags of those names.
	kubeconfig *string
	master     *string
	overrides  clientcmd.ConfigOverrides
	userExtras []string
	// set holds the flags that were added to the command.
	set *pflag.FlagSet
}

// noRequestTimeout leaves the flag --request-timeout out.
const noRequestTimeout time.Duration = 0

// addKubectlFlags shares the command's --kubeconfig, and makes --server another name for its --master.
func addKubectlFlags(fs *pflag.FlagSet, kubeconfig, master *string, requestTimeout time.Duration) *kubectlFlags {
	f := &kubectlFlags{kubeconfig: kubeconfig, master: master, set: pflag.NewFlagSet("kubectl", pflag.ContinueOnError)}

	// client-go leaves out a flag that has no name.
	var omitted clientcmd.FlagInfo
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ContextOverrideFlags.Namespace = omitted
	names.AuthOverrideFlags.Username = omitted
	names.AuthOverrideFlags.Password = omitted
	names.ClusterOverrideFlags.APIServer = omitted
	names.Timeout.Default = requestTimeout.String()
	if requestTimeout == noRequestTimeout {
		names.Timeout = omitted
	}
	clientcmd.BindOverrideFlags(&f.overrides, f.set, names)
	f.set.StringVarP(master, "server", "s", *master, "Another name for --master.")
	f.set.StringArrayVar(&f.userExtras, "as-user-extra", nil,
		"An extra of the user to impersonate, as key=value. Repeat the flag for more.")

	fs.AddFlagSet(f.set)
	return f
}

// given lists the kubectl flags that are on the command line. The list is "" if there are none.
func (f *kubectlFlags) given() string {
	var names []string
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			names = append(names, "--"+flag.Name)
		}
	})
	return strings.Join(names, ", ")
}

// Load returns the client configuration, and makes no request. With no kubeconfig it fails, which
// helps more than to dial localhost:8080 as kubectl does.
func (f *kubectlFlags) Load() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = *f.kubeconfig
	// Migration would move files in the home folder, and fails where there is none.
	rules.MigrationRules = nil

	overrides := f.overrides
	overrides.ClusterInfo.Server = *f.master
	overrides.AuthInfo.ImpersonateUserExtra = parseUserExtras(f.userExtras)

	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &overrides).ClientConfig()
	if err != nil {
		return nil, f.explain(err)
	}
	return config, nil
}

// explain names the flags that may have caused an error in loading.
func (f *kubectlFlags) explain(err error) error {
	const invalid = "invalid --kubeconfig %q: want a readable kubeconfig there, in $KUBECONFIG or in ~/.kube/config: %w"
	if clientcmd.IsEmptyConfig(err) {
		return fmt.Errorf(invalid, *f.kubeconfig, errors.New("none names a server"))
	}
	if given := f.given(); given != "" {
		return fmt.Errorf("invalid %s or kubeconfig: %w", given, err)
	}
	return fmt.Errorf(invalid, *f.kubeconfig, err)
}

// parseUserExtras skips a value that is not key=value, as kubectl does.
func parseUserExtras(pairs []string) map[string][]string {
	if len(pairs) == 0 {
		return nil
	}
	extras := map[string][]string{}
	for _, pair := range pairs {
		if key, value, ok := strings.Cut(pair, "="); ok {
			extras[key] = append(extras[key], value)
		}
	}
	return extras
}
