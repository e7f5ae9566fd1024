package main

import (
	"context"
	"errors"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

const (
	// quietFor is how long a controller must make no request before its start-up counts as over.
	// The audit log shows a request only when it has ended, which on a busy API server takes seconds.
	quietFor = 10 * time.Second
	// pollInterval is long, so as not to disturb the measurement.
	pollInterval = 250 * time.Millisecond
	startTimeout = 10 * time.Minute
)

// patientElection keeps a leader through the times when a small machine's API server is swamped,
// as by stock's first list of all pods.
var patientElection = []string{"--leader-elect-lease-duration=3m", "--leader-elect-renew-deadline=2m"}

// controller is a running subject. Both elect a leader and serve HTTPS, as they do in production.
type controller struct {
	*process.Process
	subject subject
	cluster *cluster
	port    int
	// firstWrite is how long after its start it first wrote, its election aside.
	firstWrite time.Duration
}

// identity returns an administrator with the subject's name. An administrator is exempt from priority and
// fairness, so that only a subject's own rate limit slows it.
func (c *cluster) identity(s subject) (*rest.Config, error) {
	return c.ConfigFor(string(s), "system:masters")
}

// start returns once the subject has begun its work.
func (c *cluster) start(ctx context.Context, s subject, flags ...string) (*controller, error) {
	identity, err := c.identity(s)
	if err != nil {
		return nil, err
	}
	return c.startWith(ctx, s, identity, flags...)
}

// startWith is start with a given way to the API server.
func (c *cluster) startWith(ctx context.Context, s subject, config *rest.Config, flags ...string) (*controller, error) {
	log.Printf("  Starting %s", s)
	kubeconfig, err := c.Kubeconfig(config)
	if err != nil {
		return nil, err
	}
	port, err := process.FreePort()
	if err != nil {
		return nil, err
	}
	serving, err := c.servingFlags(port, kubeconfig)
	if err != nil {
		return nil, err
	}
	flags = slices.Concat(flags, patientElection, serving)

	running := &controller{subject: s, cluster: c, port: port}
	began := time.Now()
	if s == stock {
		flags = append(flags, "--controllers=node-lifecycle-controller,taint-eviction-controller")
		running.Process, err = c.StartControllerManager(config, flags...)
	} else {
		flags = append(flags, "--kubeconfig="+kubeconfig)
		running.Process, err = c.bench.programs.manager.Start(c.Dir, flags...)
	}
	if err != nil {
		return nil, err
	}
	c.controllers = append(c.controllers, running)
	return running, running.awaitFirstWrite(ctx, began)
}

// servingFlags writes a serving certificate beside the kubeconfig, and returns the flags that use both.
func (c *cluster) servingFlags(port int, kubeconfig string) ([]string, error) {
	pair, err := c.CA.ServingCertificate()
	if err != nil {
		return nil, err
	}
	certFile := kubeconfig + ".crt"
	if err := os.WriteFile(certFile, pair.Cert, 0o600); err != nil {
		return nil, err
	}
	keyFile := kubeconfig + ".key"
	if err := os.WriteFile(keyFile, pair.Key, 0o600); err != nil {
		return nil, err
	}
	return []string{
		"--bind-address=127.0.0.1",
		"--secure-port=" + strconv.Itoa(port),
		"--tls-cert-file=" + certFile,
		"--tls-private-key-file=" + keyFile,
		"--authentication-kubeconfig=" + kubeconfig,
		"--authorization-kubeconfig=" + kubeconfig,
	}, nil
}

// stop ends a controller in good order, so that it gives up its leadership.
func (c *cluster) stop(ctx context.Context, running *controller) error {
	c.controllers = slices.DeleteFunc(c.controllers, func(other *controller) bool { return other == running })
	_, err := running.Terminate(ctx)
	return err
}

func (c *controller) requestsSince(t time.Time) ([]request, error) {
	return c.cluster.audit.since(c.subject, t)
}

// awaitFirstWrite sets firstWrite. Both subjects announce every node as soon as their caches are full.
func (c *controller) awaitFirstWrite(ctx context.Context, began time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return c.await(ctx, "announce a node", func() (bool, error) {
		requests, err := c.requestsSince(began)
		if err != nil {
			return false, err
		}
		first := slices.IndexFunc(requests, request.announcesNode)
		if first < 0 {
			return false, nil
		}
		c.firstWrite = requests[first].at.Sub(began)
		return true, nil
	})
}

// awaitQuiet waits until the controller has sent the events that it queued.
func (c *controller) awaitQuiet(ctx context.Context) error {
	log.Printf("  Waiting for %s to fall quiet", c.subject)
	if err := sleep(ctx, quietFor); err != nil {
		return err
	}
	return c.await(ctx, "fall quiet", func() (bool, error) {
		requests, err := c.requestsSince(time.Now().Add(-quietFor))
		return !slices.ContainsFunc(requests, request.isWrite), err
	})
}

// await polls until a goal is reached. It fails if the check does, or if the controller exits.
func (c *controller) await(ctx context.Context, goal string, reached func() (bool, error)) error {
	var checkErr error
	waitErr := c.WaitUntil(ctx, goal, func() bool {
		time.Sleep(pollInterval)
		done, err := reached()
		checkErr = err
		return done || err != nil
	})
	return errors.Join(waitErr, checkErr)
}
