package devices

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

func TestAWrongPasswordIsSentTwiceForAWholeAccount(t *testing.T) {
	var refused atomic.Int64
	server := startBMC(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right" {
			refused.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		writeSystem(w, "On")
	})
	f := newFolder(t)
	nodes := "  a: [" + repeat(8, redfishEntry(server, "%d")+", ") + "]"
	board := Open(f.writeNodes(nodes), nil)
	wired := board.File().Wiring().ByNode["a"]
	board.Ask(t.Context(), "a", wired)

	f.writeNodes(nodes + goodNode)
	board.poll(t.Context())
	board.poll(t.Context())
	if len(board.File().Of("good")) == 0 {
		t.Fatal("the file was not read again")
	}
	expectError(t, board.Ask(t.Context(), "a", wired)[0].Err, "as soon as the password changes")
	expectError(t, board.Switch(t.Context(), "a", wired, power.Off, always), "refused")
	if refused.Load() != 2 {
		t.Errorf("got %d wrong passwords, want 2", refused.Load())
	}

	f.write("password", "right")
	must(t, board.Ask(t.Context(), "a", wired)[0].Err)
}

// burst is some requests that start together, take a while, and all have one result.
type burst struct {
	after    time.Duration
	requests int
	takes    time.Duration
	result   error
	wantSent int64
}

func TestLockouts(t *testing.T) {
	accepted := burst{requests: 1, wantSent: 1}
	for name, bursts := range map[string][]burst{
		"a refused password rests, and then has one try at a time": {
			{requests: 10, takes: 12 * time.Second, result: errLoginRefused, wantSent: 2},
			{after: 29 * time.Minute, requests: 10, wantSent: 0},
			{after: time.Minute, requests: 10, takes: time.Minute, result: errLoginRefused, wantSent: 1},
			{after: 30 * time.Minute, requests: 10, takes: time.Second, wantSent: 10},
		},
		"the password is changed on the device": {
			accepted,
			{requests: 10, takes: time.Second, result: errLoginRefused, wantSent: 2},
		},
		"an acceptance clears a refusal": {
			{requests: 1, result: errLoginRefused, wantSent: 1},
			accepted,
			{requests: 10, result: errLoginRefused, wantSent: 2},
		},
		"other failures do not count": {
			{requests: 10, takes: time.Second, result: context.DeadlineExceeded, wantSent: 10},
		},
		"doubt counts against a password that never worked": {
			{requests: 10, result: errLoginInDoubt, wantSent: 2},
		},
		"doubt does not count against one that did": {
			accepted,
			{requests: 10, result: errLoginInDoubt, wantSent: 10},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			lockouts := newLockouts()
			for i, b := range bursts {
				time.Sleep(b.after)
				if sent := b.send(t.Context(), lockouts); sent != b.wantSent {
					t.Errorf("%s: burst %d sent %d requests, want %d", name, i, sent, b.wantSent)
				}
			}
		})
	}
}

func (b burst) send(ctx context.Context, lockouts *lockouts) int64 {
	var sent atomic.Int64
	var group sync.WaitGroup
	for range b.requests {
		group.Go(func() {
			_ = lockouts.guard(ctx, login{account: "u@bmc", secrets: []string{"p"}}, func() error {
				sent.Add(1)
				time.Sleep(b.takes)
				return b.result
			})
		})
	}
	group.Wait()
	return sent.Load()
}

func TestDeadBladesHoldUpTheirChassisOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lockouts := newLockouts()
		burst{requests: 1}.send(t.Context(), lockouts)
		var dead sync.WaitGroup
		dead.Go(func() {
			burst{requests: 5, takes: askTimeout, result: context.DeadlineExceeded}.send(t.Context(), lockouts)
		})
		synctest.Wait()
		began := time.Now()
		burst{requests: 1}.send(t.Context(), lockouts)
		if waited := time.Since(began); waited > 2*time.Second {
			t.Errorf("a living blade waited %s", waited)
		}
		dead.Wait()
	})
}
