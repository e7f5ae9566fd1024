package devices

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// This file shares refused passwords between processes. Otherwise each restart, and each run of the check
// command, would count from zero, and a few of them would lock the account.

// sharedRefusals is what lockouts has from other processes, and tells them.
type sharedRefusals struct {
	inherited map[string]records.LoginRefusal
	// report may be nil.
	report func(key string, refusal records.LoginRefusal)
	// spared is the number of tries that this process leaves to the manager.
	spared int
}

// ReportRefusals has report called whenever a password is refused, and with the zero value when such a password
// is accepted after all. report must not block.
func (s *Switchboard) ReportRefusals(report func(key string, refusal records.LoginRefusal)) {
	s.lockouts.mu.Lock()
	defer s.lockouts.mu.Unlock()
	s.lockouts.shared.report = report
}

// InheritRefusals makes what earlier leaders reported count for each password that this process has yet to use.
func (s *Switchboard) InheritRefusals(refusals map[string]records.LoginRefusal) {
	s.lockouts.mu.Lock()
	defer s.lockouts.mu.Unlock()
	s.lockouts.shared.inherited = refusals
}

// DeferToManager is for a process that cannot store its refusals. It sends no password that the manager has seen
// refused, and any other wrong one only once.
func (f *File) DeferToManager(refusals map[string]records.LoginRefusal) {
	f.lockouts.mu.Lock()
	defer f.lockouts.mu.Unlock()
	f.lockouts.shared = sharedRefusals{inherited: refusals, spared: 1}
}

// newRecord returns the record of a login that this process has yet to use.
func (s sharedRefusals) newRecord(login login) *loginRecord {
	key := refusalKey(login)
	earlier := s.inherited[key]
	record := &loginRecord{
		ended:       make(chan struct{}),
		maxRefusals: maxRefusals - s.spared,
		refusals:    max(earlier.Count, 0),
		refusedAt:   earlier.At,
		changed:     func(records.LoginRefusal) {},
	}
	if record.refusedAt.After(time.Now()) {
		// The other process's clock was ahead.
		record.refusedAt = time.Now()
	}
	if s.report != nil {
		record.changed = func(refusal records.LoginRefusal) { s.report(key, refusal) }
	}
	return record
}

// refusalKey stands for an account and its password in the fencing record, which operators can read.
//
// It has a single byte of the password's hash. That tells 255 of 256 new passwords from the old one, and is too
// little to confirm a guess. The byte is not salted, or many accounts with one password would each give away another.
// The time of the password's file would not do: systemd and the kubelet copy that file anew for each start.
func refusalKey(login login) string {
	account := sha256.Sum256([]byte(login.account))
	password := sha256.Sum256([]byte(login.joinedSecrets()))
	return fmt.Sprintf("%x/%x", account[:8], password[:1])
}

func (l login) joinedSecrets() string {
	return strings.Join(slices.Sorted(slices.Values(l.secrets)), "\n")
}
