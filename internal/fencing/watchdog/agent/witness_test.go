package agent

import (
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

func TestACopyOfARevokedRecordGivesItNoYes(t *testing.T) {
	witness := New(Config{Node: "witness", Key: "witness-key"})
	own := watchdog.Record{Node: "witness", Version: 1, State: watchdog.State{Key: "witness-key"}}
	state := watchdog.State{Key: "ward-key", Epoch: "first", Phase: watchdog.Armed, Witnesses: []string{"witness"}}
	ward := watchdog.Record{Node: "ward", Version: 2, State: state}
	witness.Observe(0, watchdog.Update{Records: []watchdog.Record{own, ward}, Complete: true})
	if !witness.Asked(0, "ward", "ward-key", "first") {
		t.Fatal("the ward got no yes before its revocation")
	}
	if witness.Asked(0, "ward", "other-key", "first") || witness.Asked(0, "ward", "ward-key", "second") {
		t.Error("another key or epoch got a yes in the ward's name")
	}

	copied := watchdog.Record{Node: "other", Version: 3, State: state}
	ward.Version = 4
	ward.Revocation.Epoch = "first"
	witness.Observe(0, watchdog.Update{Records: []watchdog.Record{copied, ward}})
	if witness.Asked(0, "ward", "ward-key", "first") {
		t.Error("the ward got a yes after its revocation")
	}
}
