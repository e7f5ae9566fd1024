package leaderelection

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

type candidate struct {
	*Elector
	stop  context.CancelFunc
	led   chan time.Time
	ended chan error
}

// windDown is how long a leader takes to stop writing.
const windDown = 300 * time.Millisecond

func campaign(t *testing.T, client *fake.Clientset, identity string) candidate {
	ctx, stop := context.WithCancel(t.Context())
	config := Config{Client: client.CoordinationV1(), Identity: identity, Election: options.New().LeaderElection}
	c := candidate{
		Elector: New(config),
		stop:    stop,
		led:     make(chan time.Time, 1),
		ended:   make(chan error, 1),
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.ended <- c.Run(ctx, func(ctx context.Context) {
			c.led <- time.Now()
			<-ctx.Done()
			time.Sleep(windDown)
		})
	}()
	t.Cleanup(func() { <-done })
	return c
}

func TestTheLeaseIsGivenUpAfterTheLeaderStopsAndTakenAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		// The fake keeps no versions, and a standby tells changes apart by them.
		var version atomic.Int64
		client.PrependReactor("update", "leases", func(a clienttesting.Action) (bool, runtime.Object, error) {
			lease := a.(clienttesting.UpdateAction).GetObject().(metav1.Object)
			lease.SetResourceVersion(strconv.FormatInt(version.Add(1), 10))
			return false, nil, nil
		})
		leader := campaign(t, client, "first")
		<-leader.led
		standby := campaign(t, client, "second")
		time.Sleep(time.Minute + 700*time.Millisecond)
		if !leader.Holds() || standby.Holds() {
			t.Fatal("the first candidate should lead alone")
		}

		stopped := time.Now()
		leader.stop()
		ledAt := <-standby.led
		if took := ledAt.Sub(stopped); took != windDown {
			t.Errorf("the standby led after %v, want %v", took, windDown)
		}
		if err := <-leader.ended; err != nil || leader.Holds() {
			t.Errorf("the old leader ended with %v, and holds: %v", err, leader.Holds())
		}
	})
}

func TestTheTermEndsAtTheRenewDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		client.PrependReactor("update", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, errors.New("no space")
		})
		leader := campaign(t, client, "only")
		<-leader.led
		time.Sleep(10*time.Second - time.Millisecond)
		if !leader.Holds() {
			t.Error("it does not hold just before the deadline")
		}
		time.Sleep(time.Millisecond)
		if leader.Holds() {
			t.Error("it still holds at the deadline")
		}
		if err := <-leader.ended; !errors.Is(err, ErrLost) {
			t.Errorf("got %v, want ErrLost", err)
		}
	})
}
