package fencing

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
)

// orderPeriod is how often operators' orders are read while there could be any.
const orderPeriod = 2 * time.Second

// orderReader has the orders as last read.
type orderReader struct {
	latest   records.Orders
	inFlight bool
	sent     time.Time
	retry    backoff
}

// pollOrders reads the orders. A confirmation needs a silent node, and a drill a node with fencing,
// so a healthy cluster without fencing makes no request.
func (c *Controller) pollOrders() {
	r := &c.orders
	now := c.now()
	if len(c.quiet) == 0 && len(c.machines) == 0 {
		return
	}
	if r.inFlight || now.Sub(r.sent) < orderPeriod || r.retry.waiting(now) || c.Monitor.Blind() {
		return
	}
	r.inFlight = true
	r.sent = now
	var orders records.Orders
	c.start(&engine.Job{
		Name: JobReadOrders,
		Do: func(ctx context.Context) (err error) {
			orders, err = c.backend.ReadOrders(ctx)
			return err
		},
		Done: func(err error) {
			r.inFlight = false
			before := r.problem()
			r.retry.record(err, c.now())
			if r.problem() != before {
				c.StatusChanged()
			}
			if err == nil && !reflect.DeepEqual(orders, r.latest) {
				r.latest = orders
				c.enqueueNames(slices.Collect(maps.Keys(orders.Confirmations)))
				c.enqueueNames(slices.Collect(maps.Keys(orders.Drills)))
				c.enqueueNames(slices.Collect(maps.Keys(orders.Repairs)))
			}
		},
	})
}

// problem says why the orders cannot be read; "" if they can.
func (r *orderReader) problem() string {
	if r.retry.failures < failuresWorthTelling {
		return ""
	}
	return "the commands fence, drill and repair do not work, because their orders cannot be read: " + r.retry.err.Error()
}
