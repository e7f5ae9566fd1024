package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// DisarmAll has every agent disarm until it is restarted, and waits for that until ctx ends.
func DisarmAll(ctx context.Context, config *rest.Config) error {
	api, err := connect(config)
	if err != nil {
		return err
	}
	var problem error
	for {
		err := api.dismissAll(ctx)
		if err == nil {
			return nil
		}
		if problem == nil || ctx.Err() == nil {
			problem = err
		}
		select {
		case <-ctx.Done():
			return problem
		case <-time.After(time.Second):
		}
	}
}

// dismissAll returns nil once all agents are dismissed, and none is armed that could still disarm.
func (c connection) dismissAll(ctx context.Context) error {
	records, err := c.List(ctx)
	if err != nil {
		return err
	}
	var armed []string
	var lastErr error
	for _, record := range records {
		if record.Dismissed != record.State.Key {
			// Its precondition shows that the agent has not armed since the list.
			lastErr = cmp.Or(c.Dismiss(ctx, record), lastErr)
		}
		if record.State.Phase != watchdog.Disarmed && !record.Revoked() {
			armed = append(armed, record.Node)
		}
	}
	if len(armed) == 0 {
		return lastErr
	}
	const mostNamed = 10
	names := strings.Join(armed[:min(len(armed), mostNamed)], ", ")
	return errors.Join(fmt.Errorf("%d agents are still armed, such as on %s", len(armed), names), lastErr)
}
