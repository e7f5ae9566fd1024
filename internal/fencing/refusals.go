package fencing

import (
	"maps"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// refusalLifetime is well over the time after which a refused password that is still in use is tried again.
const refusalLifetime = 2 * time.Hour

// SetRefusal stores how often a password has been refused, so that the next leader and the check command do not
// lock its account. The zero value says that the password has been accepted.
func (c *Controller) SetRefusal(key string, refusal records.LoginRefusal) {
	refusals := c.store.record.Refusals
	refusals[key] = refusal
	maps.DeleteFunc(refusals, func(_ string, stored records.LoginRefusal) bool {
		return stored.Count == 0 || c.now().Sub(stored.At) > refusalLifetime
	})
	c.store.changed = true
}
