package leases

import (
	"context"
	"encoding/json"
	"net/url"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

const (
	path     = "/apis/coordination.k8s.io/v1/namespaces/" + Namespace + "/leases"
	jsonType = "application/json"
)

// Client reads and writes records. It neither throttles nor retries a write.
type Client struct {
	// REST may be the client of any API group.
	REST rest.Interface
}

// Get reads one record.
func (c Client) Get(ctx context.Context, node string) (watchdog.Record, error) {
	return send(ctx, c.REST.Get().AbsPath(path, node))
}

// List reads all records.
func (c Client) List(ctx context.Context) ([]watchdog.Record, error) { return c.list(ctx, "") }

// ListRevoked is a consistent read of the records that have a revocation.
func (c Client) ListRevoked(ctx context.Context) ([]watchdog.Record, error) {
	return c.list(ctx, revokedLabel)
}

func (c Client) list(ctx context.Context, selector string) ([]watchdog.Record, error) {
	items, _, err := c.source(selector).list(ctx)
	return recordsOf(items), err
}

func (c Client) source(selector string) Source[lease] {
	return Source[lease]{REST: c.REST, Path: path, Query: url.Values{"labelSelector": {selector}}}
}

func recordsOf(items []lease) []watchdog.Record {
	records := make([]watchdog.Record, len(items))
	for i, item := range items {
		records[i] = item.record()
	}
	return records
}

// Follow lists and watches the records that a node's agent may need, or given "" all, until ctx ends.
func (c Client) Follow(ctx context.Context, node string, deliver func(watchdog.Update), failed func(error)) {
	var selector string
	if node != "" {
		selector = readerPrefix + watchdog.ReaderID(node)
	}
	c.source(selector).Follow(ctx, func(event Event[lease]) {
		deliver(watchdog.Update{Records: recordsOf(event.Objects), Complete: event.Complete, Gone: event.Gone})
	}, failed)
}

// WriteState stores the agent's part of a record. It creates a record that has no Version.
func (c Client) WriteState(ctx context.Context, record watchdog.Record) (watchdog.Record, error) {
	if record.Version != 0 {
		return c.patch(ctx, stateChange(record))
	}
	body, err := json.Marshal(stateChange(record))
	if err != nil {
		return watchdog.Record{}, err
	}
	return send(ctx, c.REST.Post().AbsPath(path).SetHeader("Content-Type", jsonType).Body(body))
}

// WriteOrders stores the manager's part of a record, unless the record has changed since it was read.
func (c Client) WriteOrders(ctx context.Context, read watchdog.Record, orders watchdog.Orders) error {
	_, err := c.patch(ctx, ordersChange(read, orders))
	return err
}

// Dismiss keeps the agent that wrote a record from being armed, for as long as its process lasts.
func (c Client) Dismiss(ctx context.Context, read watchdog.Record) error {
	dismissal := changeOf(read)
	dismissal.Metadata.Annotations[dismissedAnnotation] = &read.State.Key
	_, err := c.patch(ctx, dismissal)
	return err
}

func (c Client) patch(ctx context.Context, change change) (watchdog.Record, error) {
	body, err := json.Marshal(change)
	if err != nil {
		return watchdog.Record{}, err
	}
	return send(ctx, c.REST.Patch(types.MergePatchType).AbsPath(path, change.Metadata.Name).Body(body))
}

func send(ctx context.Context, request *rest.Request) (watchdog.Record, error) {
	result := request.SetHeader("Accept", jsonType).MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return watchdog.Record{}, err
	}
	body, _ := result.Raw() // Its error is the one above.
	var stored lease
	err := json.Unmarshal(body, &stored)
	return stored.record(), err
}
