package fencing

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/engine"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/journal"
)

// mostFindings keeps the record well inside a ConfigMap's megabyte.
const mostFindings = 20000

// store keeps the fencing record in step with its ConfigMap.
type store struct {
	// record is the leader's working copy, and saved the latest version that the API server is known to have.
	record, saved records.Fencing
	// loaded says that the record has been read. Until then nothing is proved or switched.
	loaded bool
	// changed says that record differs from saved, and changedNodes which nodes wait for the next write.
	changed      bool
	changedNodes []string
	// mustRead is set by a failed write, which may have landed or have lost a race.
	mustRead bool
	inFlight bool
	retry    backoff
}

// nodeRecord returns what we remember of a Node object.
func (s *store) nodeRecord(node *kube.Node) records.FencedNode {
	if record := s.record.Nodes[node.Name]; record.UID == node.UID {
		return record
	}
	return records.FencedNode{UID: node.UID}
}

// saveNodeRecord has a node's record written, if it has changed. The node is reconciled again once that is done.
func (c *Controller) saveNodeRecord(name string, record records.FencedNode) {
	s := &c.store
	empty := reflect.DeepEqual(record, records.FencedNode{UID: record.UID})
	old, exists := s.record.Nodes[name]
	if empty && !exists || reflect.DeepEqual(record, old) {
		return
	}
	if empty {
		delete(s.record.Nodes, name)
	} else {
		s.record.Nodes[name] = record
	}
	s.changed = true
	s.changedNodes = append(s.changedNodes, name)
	if record.PowerOff.Stage != old.PowerOff.Stage || record.Repair.Stage != old.Repair.Stage {
		// Other machines may wait for this one, under maxAtOnce or maxAffected.
		c.enqueueAll(c.busy)
	}
}

// saveFinding has what we know of a device written.
func (c *Controller) saveFinding(id string, finding records.DeviceFinding) {
	findings := c.store.record.Devices
	if findings[id] == finding {
		return
	}
	if finding == (records.DeviceFinding{}) {
		delete(findings, id)
	} else {
		findings[id] = finding
	}
	if len(findings) > mostFindings {
		c.forgetUnwiredDevices()
	}
	c.store.changed = true
}

// forgetUnwiredDevices drops the findings on devices that the file no longer has.
func (c *Controller) forgetUnwiredDevices() {
	wired := sets.New[string]()
	for _, devices := range c.wiring.ByNode {
		wired.Insert(power.IDs(devices)...)
	}
	for _, m := range c.machines {
		// The devices of BareMetalHosts are only here.
		wired.Insert(m.deviceIDs()...)
	}
	maps.DeleteFunc(c.store.record.Devices, func(id string, _ records.DeviceFinding) bool {
		return !wired.Has(id) && !isWatchdogID(id)
	})
}

// forgetRecordOf drops the record of a Node that is gone. If we owe its machine a power-on, we still do.
func (c *Controller) forgetRecordOf(name string) {
	record, exists := c.store.record.Nodes[name]
	if !exists {
		return
	}
	const reason = "its Node was deleted while we had it off"
	switch {
	case record.Drill.Stage == records.DrillSwitchingOff || record.Drill.Stage == records.DrillSwitchingOn:
		c.orderPowerOn(name, record.Drill.Devices, reason)
	case record.PowerOff.PowerOn && record.PowerOff.Stage != records.Restarted:
		c.orderPowerOn(name, record.PowerOff.Devices, reason)
	}
	c.endRepairOfDeleted(name, record)
	c.saveNodeRecord(name, records.FencedNode{})
}

// syncStore starts the read or the write that is due.
func (c *Controller) syncStore() {
	s := &c.store
	if s.inFlight || s.retry.waiting(c.now()) {
		return
	}
	if !s.loaded || s.mustRead {
		c.readRecord()
	} else if s.changed {
		c.writeRecord()
	}
}

func (c *Controller) readRecord() {
	s := &c.store
	s.inFlight = true
	var stored *records.Fencing
	c.start(&engine.Job{
		Name: JobReadRecord,
		Do: func(ctx context.Context) (err error) {
			stored, err = c.backend.ReadRecord(ctx)
			return err
		},
		Done: func(err error) {
			s.inFlight = false
			if err != nil {
				c.storeFailed(err)
				return
			}
			s.mustRead = false
			c.takeRecord(stored)
		},
	})
}

// takeRecord takes in a read of the record, which is nil if there is none.
func (c *Controller) takeRecord(stored *records.Fencing) {
	s := &c.store
	switch {
	case stored == nil && !s.loaded:
		c.load(c.recordFromAnnotations())
		// That the record exists is what tells later leaders to leave annotations alone.
		s.changed = true
	case stored == nil:
		s.record.ResourceVersion = ""
	case s.loaded && (stored.Writer == c.Manager.Identity || stored.ResourceVersion == s.record.ResourceVersion):
		// Nobody else has written, so our working copy is the newest.
		s.record.ResourceVersion = stored.ResourceVersion
	default:
		s.saved = *stored
		c.load(*stored)
	}
}

// load makes a record the working copy.
func (c *Controller) load(record records.Fencing) {
	s := &c.store
	s.record = record.Clone()
	s.loaded = true
	s.retry = backoff{}
	names := slices.Sorted(maps.Keys(record.Nodes))
	for _, name := range names {
		if node := c.nodes[name]; node == nil || node.Object.UID != record.Nodes[name].UID {
			c.forgetRecordOf(name)
		}
	}
	c.enqueueNames(names)
	c.enqueueAll(c.machines)
	c.StatusChanged()
}

func (c *Controller) writeRecord() {
	s := &c.store
	record := s.record.Clone()
	record.Writer = c.Manager.Identity
	waiting := s.changedNodes
	s.inFlight = true
	s.changed = false
	s.changedNodes = nil
	var version string
	c.start(&engine.Job{
		Name: JobWriteRecord,
		Do: func(ctx context.Context) (err error) {
			version, err = c.backend.WriteRecord(ctx, &record)
			return err
		},
		Done: func(err error) {
			s.inFlight = false
			c.enqueueNames(waiting)
			if err != nil {
				s.changed = true
				s.changedNodes = slices.Compact(slices.Sorted(slices.Values(append(s.changedNodes, waiting...))))
				s.mustRead = true
				c.storeFailed(err)
				return
			}
			if s.retry.err != nil {
				c.StatusChanged()
			}
			s.retry = backoff{}
			s.saved = record
			s.record.ResourceVersion = version
		},
	})
}

// failuresWorthTelling leaves out a lost race, and an API server that has just started.
const failuresWorthTelling = 3

func (c *Controller) storeFailed(err error) {
	c.store.retry.record(err, c.now())
	if c.store.retry.failures == failuresWorthTelling {
		c.Emit(journal.Transition{Kind: recordUnusable, Detail: c.store.problem()})
		c.StatusChanged()
		c.enqueueAll(c.machines)
	}
}

// problem says why the record cannot be read or written; "" if it can.
func (s *store) problem() string {
	switch {
	case s.retry.failures < failuresWorthTelling:
		return ""
	case !s.loaded:
		return "no node can be fenced, because the fencing record cannot be read: " + s.retry.err.Error()
	}
	return "no machine can be switched off, because the fencing record cannot be written: " + s.retry.err.Error()
}
