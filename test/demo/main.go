// Command demo shows node-lifecycle-manager at work on a real etcd and kube-apiserver.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
)

// invitation takes the paths of a kubeconfig, the manager and its log.
const invitation = `
The cluster keeps running until Ctrl-C. In another terminal:

  export KUBECONFIG=%s
  kubectl get nodes,pods -o wide
  kubectl taint node a-0 example.com/maintenance:NoExecute
  %s status
  tail -f %s
`

func main() {
	keep := flag.Bool("keep", false, "keep the cluster running after the demo, until Ctrl-C")
	flag.Parse()
	klog.SetLogger(klog.Logger{}) // This keeps client-go's log off the screen.
	if err := run(*keep); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(keep bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := show(ctx, keep)
	if ctx.Err() != nil {
		fmt.Println("\nInterrupted. Everything has stopped.")
		return nil
	}
	if err != nil {
		return err
	}
	fmt.Println("\nDone. Everything has stopped. `make demo KEEP=1` leaves the cluster running for you to try.")
	return nil
}

// show starts a cluster, plays the scenes on it and removes it.
func show(ctx context.Context, keep bool) (err error) {
	binaries, err := controlplane.FindBinaries(ctx, os.Stdout)
	if err != nil {
		return err
	}
	fmt.Println("Starting etcd and kube-apiserver on 127.0.0.1.")
	cp, err := controlplane.Start(ctx, controlplane.Options{Binaries: binaries})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cp.Stop()) }()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &stage{cp: cp}
	defer s.stop()
	if err := s.setUp(ctx); err != nil {
		return err
	}
	if err := s.play(ctx); err != nil {
		return err
	}
	if keep {
		fmt.Printf(invitation, s.kubeconfig, s.binary, s.manager.LogPath())
		<-ctx.Done()
	}
	return nil
}
