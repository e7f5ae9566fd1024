package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

// pprof returns what the controller serves under /debug/pprof.
func (c *controller) pprof(ctx context.Context, path string) ([]byte, error) {
	client, err := rest.HTTPClientFor(c.cluster.Config)
	if err != nil {
		return nil, err
	}
	url := "https://" + process.Loopback(c.port) + "/debug/pprof/" + path
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(get)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("profile %s: %s: %s", path, response.Status, body)
	}
	return body, nil
}

// startProfile starts a CPU profile. finish waits for it, and adds heap and goroutine profiles.
func (c *controller) startProfile(ctx context.Context, length time.Duration) (finish func() error) {
	saved := make(chan error, 1)
	go func() {
		saved <- c.saveProfile(ctx, "cpu", fmt.Sprintf("profile?seconds=%.0f", length.Seconds()))
	}()
	return func() error {
		if err := <-saved; err != nil {
			return err
		}
		return c.saveSnapshots(ctx, "")
	}
}

func (c *controller) saveSnapshots(ctx context.Context, suffix string) error {
	if err := c.saveProfile(ctx, "heap"+suffix, "heap?gc=1"); err != nil {
		return err
	}
	return c.saveProfile(ctx, "goroutines"+suffix, "goroutine")
}

// saveProfile writes SCENARIO-NAME.pprof. It does so only for ours, and only with --profiles.
func (c *controller) saveProfile(ctx context.Context, name, path string) error {
	if c.subject != ours || !c.cluster.bench.profiles {
		return nil
	}
	data, err := c.pprof(ctx, path)
	if err != nil {
		return err
	}
	file := c.cluster.result.Scenario + "-" + name + ".pprof"
	return os.WriteFile(filepath.Join(c.cluster.bench.out, file), data, 0o644)
}
