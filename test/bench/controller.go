package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

// quietFor is how long a controller must make no request before its start-up counts as over.
// The audit log shows a request only when it has ended, which on a busy API server takes seconds.
const quietFor = 10 * time.Second

const startTimeout = 10 * time.Minute

// controller is a running subject. Both elect a leader and serve HTTPS, as they do in production.
type controller struct {
	*process.Process
	subject subject
	cluster *cluster
	// firstWrite is how long after its start it first wrote, its election aside.
	firstWrite time.Duration
	port       int
}

// identity is an administrator's, which is exempt from priority and fairness, so that only a subject's own budget limits it.
func (c *cluster) identity(s subject) (*rest.Config, error) {
	return c.ConfigFor(string(s), "system:masters")
}

// start returns once the subject has begun its work.
func (c *cluster) start(ctx context.Context, s subject, flags ...string) (*controller, error) {
	identity, err := c.identity(s)
	if err != nil {
		return nil, err
	}
	return c.startAs(ctx, s, identity, flags...)
}

func (c *cluster) startAs(ctx context.Context, s subject, identity *rest.Config, flags ...string) (*controller, error) {
	log.Printf("  Starting %s", s)
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	kubeconfig, err := c.Kubeconfig(identity)
	if err != nil {
		return nil, err
	}
	running := &controller{subject: s, cluster: c}
	serving, err := running.servingFlags(kubeconfig)
	if err != nil {
		return nil, err
	}
	// On a small machine the API server may be swamped for a while, as by stock's first list of all pods.
	flags = slices.Concat(flags, []string{"--leader-elect-lease-duration=3m", "--leader-elect-renew-deadline=2m"})
	began := time.Now()
	if s == stock {
		running.Process, err = c.StartControllerManager(identity,
			slices.Concat(flags, serving, []string{"--controllers=node-lifecycle-controller,taint-eviction-controller"})...)
	} else {
		running.Process, err = c.bench.manager.Start(c.Dir, slices.Concat(flags, serving, []string{"--kubeconfig=" + kubeconfig})...)
	}
	if err != nil {
		return nil, err
	}
	c.controllers = append(c.controllers, running)
	// Both announce every node once their caches are full.
	return running, running.await(ctx, "announce a node", func() (bool, error) {
		requests, err := c.audit.since(s, began)
		i := slices.IndexFunc(requests, func(r request) bool { return r.resource == "events" && r.namespace == "default" })
		if i >= 0 {
			running.firstWrite = requests[i].at.Sub(began)
		}
		return i >= 0, err
	})
}

func (c *cluster) stop(ctx context.Context, running *controller) error {
	c.controllers = slices.DeleteFunc(c.controllers, func(other *controller) bool { return other == running })
	_, err := running.Terminate(ctx)
	return err
}

func (c *controller) servingFlags(kubeconfig string) ([]string, error) {
	pair, err := c.cluster.CA.ServingCertificate()
	if err != nil {
		return nil, err
	}
	c.port, err = process.FreePort()
	cert, key := kubeconfig+".crt", kubeconfig+".key"
	return []string{
		"--bind-address=127.0.0.1", "--secure-port=" + strconv.Itoa(c.port),
		"--tls-cert-file=" + cert, "--tls-private-key-file=" + key,
		"--authentication-kubeconfig=" + kubeconfig, "--authorization-kubeconfig=" + kubeconfig,
	}, errors.Join(err, os.WriteFile(cert, pair.Cert, 0o600), os.WriteFile(key, pair.Key, 0o600))
}

// await polls gently, so as not to disturb the measurement.
func (c *controller) await(ctx context.Context, goal string, reached func() (bool, error)) error {
	var failure error
	err := c.WaitUntil(ctx, goal, func() (done bool) {
		time.Sleep(250 * time.Millisecond)
		done, failure = reached()
		return done || failure != nil
	})
	return errors.Join(err, failure)
}

// settle waits until the controller has sent the events that it queued.
func (c *controller) settle(ctx context.Context) error {
	log.Printf("  Waiting for %s to fall quiet", c.subject)
	if err := sleep(ctx, quietFor); err != nil {
		return err
	}
	return c.await(ctx, "fall quiet", func() (bool, error) {
		requests, err := c.cluster.audit.since(c.subject, time.Now().Add(-quietFor))
		return !slices.ContainsFunc(requests, request.isWrite), err
	})
}

func (c *controller) pprof(ctx context.Context, path string) ([]byte, error) {
	client, err := rest.HTTPClientFor(c.cluster.Config)
	if err != nil {
		return nil, err
	}
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+process.Loopback(c.port)+"/debug/pprof/"+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(get)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("profile %s: %s: %s", path, response.Status, body)
	}
	return body, errors.Join(err, response.Body.Close())
}

// profile starts a CPU profile of ours, if asked for. finish waits for it, and adds heap and goroutine profiles.
func (c *controller) profile(ctx context.Context, length time.Duration) (finish func() error) {
	cpu := make(chan error, 1)
	go func() { cpu <- c.saveProfile(ctx, "cpu", fmt.Sprintf("profile?seconds=%.0f", length.Seconds())) }()
	return func() error { return errors.Join(<-cpu, c.saveSnapshots(ctx, "")) }
}

func (c *controller) saveSnapshots(ctx context.Context, suffix string) error {
	return errors.Join(c.saveProfile(ctx, "heap"+suffix, "heap?gc=1"), c.saveProfile(ctx, "goroutines"+suffix, "goroutine"))
}

func (c *controller) saveProfile(ctx context.Context, name, path string) error {
	if c.subject != ours || !c.cluster.bench.profiles {
		return nil
	}
	data, err := c.pprof(ctx, path)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.cluster.bench.out, c.cluster.result.Scenario+"-"+name+".pprof"), data, 0o644)
}
