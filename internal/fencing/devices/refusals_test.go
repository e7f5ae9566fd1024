package devices

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

func TestAnInheritedRefusalRestsAndEndsWithAnAcceptance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := map[string]records.LoginRefusal{}
		for i, b := range []burst{
			{requests: 1, result: errLoginRefused, wantSent: 1},
			{requests: 5, result: errLoginRefused, wantSent: 1},
			{after: 29 * time.Minute, requests: 5, wantSent: 0},
			{after: time.Minute, requests: 1, wantSent: 1},
			{requests: 1, wantSent: 1},
		} {
			time.Sleep(b.after)
			restarted := &Switchboard{lockouts: newLockouts()}
			restarted.InheritRefusals(maps.Clone(stored))
			restarted.ReportRefusals(func(key string, refusal records.LoginRefusal) { stored[key] = refusal })
			if sent := b.send(t.Context(), restarted.lockouts); sent != b.wantSent {
				t.Errorf("process %d sent %d requests, want %d", i, sent, b.wantSent)
			}
		}
	})
}

func TestTheKeysOfAnyNumberOfAccountsTellOneByteOfAPassword(t *testing.T) {
	passwordPart := func(account, password string) string {
		_, part, _ := strings.Cut(refusalKey(login{account: account, secrets: []string{password}}), "/")
		return part
	}
	ofAccounts, ofPasswords := sets.New[string](), sets.New[string]()
	for i := range 5000 {
		ofAccounts.Insert(passwordPart(fmt.Sprint("u@bmc-", i), "hunter2"))
		ofPasswords.Insert(passwordPart("u@bmc", fmt.Sprint("hunter", i)))
	}
	if len(ofAccounts) != 1 || len(ofPasswords) != 256 {
		t.Errorf("got %d values for one password and %d for all, want 1 and 256", len(ofAccounts), len(ofPasswords))
	}
}
