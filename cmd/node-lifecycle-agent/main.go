// Command node-lifecycle-agent feeds a node's watchdog while the node holds a permit, and is a witness for
// other nodes. See docs/watchdog.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/daemon"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/device"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/server/buildinfo"
)

const (
	defaultPort = 10278
	// heapLimit has the garbage collector keep the process small, whatever a burst of pods leaves behind.
	heapLimit = 16 << 20
	// disarmTimeout is how long --disarm-all waits.
	disarmTimeout = 2 * time.Minute
)

type options struct {
	kubeconfig, node, address, watchdog, bootIDFile string
	port                                            uint16
	disarmAll, version                              bool
}

func main() {
	if err := run(); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func newFlags(o *options) *pflag.FlagSet {
	flags := pflag.NewFlagSet("node-lifecycle-agent", pflag.ContinueOnError)
	flags.StringVar(&o.kubeconfig, "kubeconfig", "",
		"How to reach the API server. Without it, the pod's service account is used.")
	flags.StringVar(&o.node, "node-name", os.Getenv("NODE_NAME"),
		"The name of this machine's Node. The default is $NODE_NAME.")
	flags.StringVar(&o.address, "address", "", "This node's IP address, at which other agents reach this one.")
	flags.Uint16Var(&o.port, "port", defaultPort, "The TCP port on that address.")
	flags.StringVar(&o.watchdog, "watchdog", "",
		"The watchdog device, such as /dev/watchdog0. Without one, the agent is only a witness.")
	flags.StringVar(&o.bootIDFile, "boot-id-file", "/proc/sys/kernel/random/boot_id",
		"The file with the boot ID that the kubelet reports.")
	flags.BoolVar(&o.disarmAll, "disarm-all", false,
		"Have every agent of the cluster disarm until it is restarted, wait for that, and exit.")
	flags.BoolVar(&o.version, "version", false, "Print the version, and exit.")
	return flags
}

func parseFlags() (options, error) {
	var o options
	flags := newFlags(&o)
	if err := flags.Parse(os.Args[1:]); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return o, nil
}

func run() error {
	o, err := parseFlags()
	if err != nil {
		return err
	}
	if o.version {
		fmt.Println("node-lifecycle-agent", buildinfo.Version())
		return nil
	}
	if o.disarmAll {
		return disarmAll(o)
	}
	config, err := o.daemonConfig()
	if err != nil {
		return err
	}

	out := newLossyWriter(os.Stderr)
	defer out.flush()
	config.Log = slog.New(slog.NewTextHandler(out, nil))
	klog.SetSlogLogger(config.Log)
	protect(config.Log, strings.HasPrefix(o.watchdog, device.StandInPrefix))

	// Any of these would otherwise end the process with its watchdog running. A second signal changes nothing.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	return daemon.Run(ctx, config)
}

func (o options) daemonConfig() (daemon.Config, error) {
	if o.node == "" {
		return daemon.Config{}, errors.New("--node-name or $NODE_NAME must name this machine's Node")
	}
	address, err := netip.ParseAddr(o.address)
	if err != nil || address.IsUnspecified() {
		return daemon.Config{}, fmt.Errorf("--address is %q, want this node's IP address", o.address)
	}
	bootID, err := os.ReadFile(o.bootIDFile)
	if err != nil {
		return daemon.Config{}, fmt.Errorf("reading the boot ID: %w", err)
	}
	api, err := o.apiConfig()
	return daemon.Config{
		Node:    o.node,
		BootID:  strings.TrimSpace(string(bootID)),
		Address: netip.AddrPortFrom(address, o.port),
		Device:  device.Named(o.watchdog),
		API:     api,
	}, err
}

func (o options) apiConfig() (*rest.Config, error) {
	if o.kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("there is no --kubeconfig, and: %w", err)
		}
		return config, nil
	}
	config, err := clientcmd.BuildConfigFromFlags("", o.kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("reading --kubeconfig: %w", err)
	}
	return config, nil
}

// protect keeps the agent running on a machine that is starved. A test's agent leaves other programs their share.
func protect(log *slog.Logger, isTest bool) {
	// One thread at a time is plenty, and spares the work of waking others.
	runtime.GOMAXPROCS(1)
	debug.SetMemoryLimit(heapLimit)
	err := daemon.LockMemory()
	if !isTest {
		err = errors.Join(err, daemon.RaisePriority())
	}
	if err != nil {
		log.Warn("A shortage of memory or CPU could make this machine reset", "err", err)
	}
}

func disarmAll(o options) error {
	api, err := o.apiConfig()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), disarmTimeout)
	defer cancel()
	if err := daemon.DisarmAll(ctx, api); err != nil {
		return err
	}
	fmt.Println("No agent is armed.")
	return nil
}
