package devices

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

const (
	// maxRefusals stays under the three wrong passwords after which iDRAC and Supermicro lock an account.
	maxRefusals = 2
	// retryRefusedAfter is how long a refused password then rests before each further try.
	retryRefusedAfter = 30 * time.Minute

	// A request waits while those under way could use up the tries. These bound the wait, so that two dead blades
	// do not hold up the rest of their chassis.
	waitWithNewPassword      = 30 * time.Second
	waitWithAcceptedPassword = 2 * time.Second
)

var (
	errLoginRefused = errors.New("the login was refused")
	// errLoginInDoubt is a failure that may be a wrong password, or as well a fault of the network.
	errLoginInDoubt = errors.New("the login failed")
)

// lockouts keeps wrong passwords from locking accounts. It outlives each version of the device file,
// and is safe for concurrent use.
type lockouts struct {
	mu sync.Mutex
	// byLogin has a record for each account and password, so a new password starts afresh.
	byLogin map[[sha256.Size]byte]*loginRecord
	shared  sharedRefusals
}

// loginRecord is how one password has fared with one account.
type loginRecord struct {
	mu       sync.Mutex
	underWay int
	// acceptances counts all time, and refusals only since the last acceptance.
	acceptances int
	refusals    int
	refusedAt   time.Time
	// maxRefusals is this process's limit. changed is told of each new count of refusals.
	maxRefusals int
	changed     func(records.LoginRefusal)
	// ended is closed and replaced whenever a request ends.
	ended chan struct{}
}

func newLockouts() *lockouts {
	return &lockouts{byLogin: map[[sha256.Size]byte]*loginRecord{}}
}

// guard calls send once it is safe to, and learns from its error.
func (l *lockouts) guard(ctx context.Context, login login, send func() error) error {
	if len(login.secrets) == 0 {
		return send()
	}
	record := l.recordOf(login)
	if err := record.begin(ctx); err != nil {
		return err
	}
	err := send()
	record.end(err)
	return err
}

func (l *lockouts) recordOf(login login) *loginRecord {
	key := sha256.Sum256([]byte(login.account + "\n" + login.joinedSecrets()))
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byLogin[key] == nil {
		l.byLogin[key] = l.shared.newRecord(login)
	}
	return l.byLogin[key]
}

// begin waits for a request's turn, or fails if the password must rest.
func (r *loginRecord) begin(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	acceptancesBefore := r.acceptances
	waitEnds := time.Now().Add(r.longestWait())
	for ctx.Err() == nil {
		if r.triesLeft() == 0 {
			return fmt.Errorf("%w %s, so we keep the account from being locked: the next try is at %s, "+
				"or as soon as the password changes",
				errLoginRefused, r.howOften(), r.nextTry().UTC().Format("15:04:05 MST"))
		}
		hasRoom := r.underWay < r.triesLeft()
		justAccepted := r.acceptances > acceptancesBefore
		waitedEnough := !time.Now().Before(waitEnds)
		likelyRight := r.refusals == 0 && (justAccepted || waitedEnough)
		if hasRoom || likelyRight {
			r.underWay++
			return nil
		}
		r.awaitChange(ctx, waitEnds)
	}
	return ctx.Err()
}

func (r *loginRecord) howOften() string {
	if r.refusals == 1 {
		return "once"
	}
	return "twice"
}

func (r *loginRecord) longestWait() time.Duration {
	if r.acceptances > 0 {
		return waitWithAcceptedPassword
	}
	return waitWithNewPassword
}

func (r *loginRecord) nextTry() time.Time { return r.refusedAt.Add(retryRefusedAfter) }

func (r *loginRecord) triesLeft() int {
	switch {
	case r.refusals < r.maxRefusals:
		return r.maxRefusals - r.refusals
	case time.Now().Before(r.nextTry()):
		return 0
	default:
		return 1
	}
}

// awaitChange gives up the lock until a request ends, ctx ends, or the deadline passes.
// After a refusal there is no deadline: the one try that is left is under way.
func (r *loginRecord) awaitChange(ctx context.Context, deadline time.Time) {
	var passed <-chan time.Time
	if r.refusals == 0 {
		passed = time.After(time.Until(deadline))
	}
	ended := r.ended
	r.mu.Unlock()
	defer r.mu.Lock()
	select {
	case <-ended:
	case <-passed:
	case <-ctx.Done():
	}
}

// end records a request's result. A failure in doubt counts only against a password that has never worked.
// Otherwise a brief fault of the network would stop fencing for half an hour.
func (r *loginRecord) end(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	suspect := errors.Is(err, errLoginInDoubt) && r.acceptances == 0
	switch {
	case err == nil:
		if r.refusals > 0 {
			r.changed(records.LoginRefusal{})
		}
		r.acceptances++
		r.refusals = 0
	case errors.Is(err, errLoginRefused), suspect:
		r.refusals++
		r.refusedAt = time.Now()
		r.changed(records.LoginRefusal{Count: r.refusals, At: r.refusedAt})
	}
	r.underWay--
	close(r.ended)
	r.ended = make(chan struct{})
}
