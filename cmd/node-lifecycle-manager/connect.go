package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// operatorFlags are the flags of every command that an operator runs. They find a cluster as kubectl
// does, and the manager's records in that cluster.
type operatorFlags struct {
	kubectl *kubectlFlags
	home    records.Home
}

// addOperatorFlags adds the flags, and has a shell complete the command's arguments as node names.
func addOperatorFlags(command *cobra.Command) *operatorFlags {
	fs := command.Flags()
	kubeconfig := fs.String("kubeconfig", "", "Path of the kubeconfig. Without it: $KUBECONFIG, then ~/.kube/config.")
	master := fs.String("master", "", "Address of the API server, in place of the kubeconfig's.")
	f := &operatorFlags{kubectl: addKubectlFlags(fs, kubeconfig, master, kube.RequestTimeout)}

	const usage = "As given to the manager."
	defaults := options.New().LeaderElection
	fs.StringVar(&f.home.Name, "leader-elect-resource-name", defaults.ResourceName, usage)
	fs.StringVar(&f.home.Namespace, "leader-elect-resource-namespace", defaults.ResourceNamespace, usage)

	command.ValidArgsFunction = f.completeNodes
	return f
}

// connect builds the clients, and makes no request. They have no rate limit, because a person is waiting.
func (f *operatorFlags) connect() (*status.Reader, error) {
	config, err := f.kubectl.Load()
	if err != nil {
		return nil, err
	}
	config.UserAgent = records.FieldManager
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf

	reader := &status.Reader{Home: f.home}
	config.Wrap(reader.Clock.Wrap)
	reader.Client, err = kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	reader.Cluster, err = kube.NewClient(config, rate.NewLimiter(rate.Inf, 0))
	if err != nil {
		return nil, err
	}
	return reader, nil
}

// shellOf returns the flags by which this command has found its cluster and its manager. It leaves credentials out.
func shellOf(command *cobra.Command) status.Shell {
	shell := status.Shell{Program: command.Root().DisplayName()}
	command.Flags().Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		switch flag.Name {
		case "kubeconfig", "context", "cluster", "user", "as", "as-uid",
			"server", "certificate-authority", "tls-server-name":
			shell.ClusterFlags = append(shell.ClusterFlags, "--"+flag.Name+"="+value)
		case "as-group":
			for _, group := range flag.Value.(pflag.SliceValue).GetSlice() {
				shell.ClusterFlags = append(shell.ClusterFlags, "--as-group="+group)
			}
		case "master":
			shell.ClusterFlags = append(shell.ClusterFlags, "--server="+value)
		case "leader-elect-resource-name", "leader-elect-resource-namespace":
			shell.ManagerFlags = append(shell.ManagerFlags, "--"+flag.Name+"="+value)
		}
	})
	return shell
}
