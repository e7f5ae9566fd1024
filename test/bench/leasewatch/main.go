// Command leasewatch watches the Leases of all nodes with client-go, and does nothing with them.
// Its CPU time is the least that a controller on client-go can spend on a cluster's heartbeats.
//
// Usage: leasewatch KUBECONFIG
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	if len(os.Args) != 2 || os.Args[1] == "" {
		log.Fatal("usage: leasewatch KUBECONFIG")
	}
	log.Fatal(run(context.Background(), os.Args[1]))
}

// run returns only with an error.
func run(ctx context.Context, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return err
	}
	leases := client.Leases(corev1.NamespaceNodeLease)

	// The list gives a version from which the watch sends only renewals.
	list, err := leases.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return fmt.Errorf("listing Leases: %w", err)
	}
	version := list.ResourceVersion
	for {
		version, err = discardEvents(ctx, leases, version)
		if err != nil {
			return fmt.Errorf("watching Leases: %w", err)
		}
	}
}

// discardEvents watches from a resource version until the server ends the watch, and returns the last version seen.
func discardEvents(ctx context.Context, leases coordinationclient.LeaseInterface, version string) (string, error) {
	watch, err := leases.Watch(ctx, metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return "", err
	}
	defer watch.Stop()
	log.Print("Watching Leases") // The benchmark waits for this line.
	for event := range watch.ResultChan() {
		lease, ok := event.Object.(*coordinationv1.Lease)
		if !ok {
			return "", apierrors.FromObject(event.Object)
		}
		version = lease.ResourceVersion
	}
	return version, nil
}
