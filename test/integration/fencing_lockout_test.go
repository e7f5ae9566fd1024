//go:build fencing

package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/commands"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
)

func TestFencingCountsWrongPasswordsAcrossChecksAndRestarts(t *testing.T) {
	m := newMetal(t, 3, "fencing: {}")
	passwordFile := filepath.Join(m.bmc.Dir(), "bmc-password")
	must(t, os.WriteFile(passwordFile, []byte("a typo"), 0o600))
	m.check(m.managerIdentity(), m.flag()).expect("fail", "fence-devices", "refused")
	expectEqual(t, "the wrong passwords of a first check", 1, m.bmc.Refused.Swap(0))

	manager := m.startManager(m.flag())
	eventually(t, "two refusals are stored", func() bool { return m.storedRefusals() == 2 })
	manager.Kill()
	m.check(m.managerIdentity(), m.flag()).expect("fail", "fence-devices", "refused")
	// The new manager's status has a warning that the old one's lacks.
	m.entries["stray"] = []string{"{}"}
	m.startManager(m.flag())
	m.awaitOverview("stray", "refused")
	expectEqual(t, "the wrong passwords of two managers and a check", 2, m.bmc.Refused.Load())

	must(t, os.WriteFile(passwordFile, []byte(bmc.Password), 0o600))
	m.check(m.managerIdentity(), m.flag()).expect("pass", "fence-devices", "3 answer")
}

func (m *metal) storedRefusals() int {
	home := records.Home{Namespace: "kube-system", Name: "node-lifecycle-manager"}
	record, err := commands.ReadRecord(m.ctx, m.client, home)
	must(m.t, err)
	count := 0
	for _, refusal := range record.Refusals {
		count += refusal.Count
	}
	return count
}
