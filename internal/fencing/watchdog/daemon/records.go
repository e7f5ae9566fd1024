package daemon

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/agent"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog/leases"
)

const (
	dialTimeout = 2 * time.Second
	// errorLogPeriod is the least time between two lines about the API server.
	errorLogPeriod = 30 * time.Second
)

// connection is a client with connections of its own, which can be dropped when an API server has died under them.
type connection struct {
	leases.Client
	dialer *connrotation.Dialer
}

func connect(config *rest.Config) (connection, error) {
	// This scheme only has to decode a Status.
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: dialTimeout}).DialContext)

	config = rest.CopyConfig(config)
	config.UserAgent = "node-lifecycle-agent"
	config.QPS = -1
	config.Dial = dialer.DialContext
	config.DisableCompression = true
	config.GroupVersion = &schema.GroupVersion{Version: "v1"}
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	return connection{Client: leases.Client{REST: client}, dialer: dialer}, err
}

// recordKeeper is the daemon's side of the API server.
type recordKeeper struct {
	*daemon
	// watches and writes are apart, so that a write that hangs does not cost a list.
	watches, writes connection
	stopWatch       context.CancelFunc
	// loggedAt is when a failure was last logged.
	loggedAt atomic.Int64
}

func newRecordKeeper(d *daemon) (*recordKeeper, error) {
	watches, err := connect(d.API)
	if err != nil {
		return nil, err
	}
	writes, err := connect(d.API)
	return &recordKeeper{daemon: d, watches: watches, writes: writes}, err
}

func (k *recordKeeper) start(ctx context.Context) {
	go k.followPods(ctx)
	k.watch(ctx)
}

func (k *recordKeeper) watch(ctx context.Context) {
	ctx, k.stopWatch = context.WithCancel(ctx)
	go k.watches.Follow(ctx, k.Node, func(update watchdog.Update) {
		k.tell(func(now time.Duration) {
			// What an earlier watch still delivers could be older than the new one's list.
			if ctx.Err() == nil {
				k.agent.Observe(now, update)
			}
		})
		k.logRevocation(update)
	}, k.logFailure)
}

func (k *recordKeeper) relist(ctx context.Context) {
	k.Log.Warn("The watch of the records has stalled; listing again")
	k.stopWatch()
	k.watches.dialer.CloseAll()
	k.watch(ctx)
}

func (k *recordKeeper) write(ctx context.Context, write agent.Write) {
	ctx, cancel := context.WithTimeout(ctx, write.Timeout)
	defer cancel()
	outcome := agent.Stored
	record, err := k.writes.WriteState(ctx, write.Record)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		outcome = agent.Conflict
		record, err = k.writes.Get(ctx, k.Node)
	}
	if err != nil {
		outcome = agent.Failed
		k.logFailure(err)
	}
	if isMissing(err, k.Node) {
		outcome = agent.Missing
	}
	if ctx.Err() != nil {
		k.writes.dialer.CloseAll()
	}
	k.tell(func(now time.Duration) { k.agent.Written(now, outcome, record) })
}

// isMissing reports whether the API server itself says that a record does not exist. A proxy's 404 says nothing.
func isMissing(err error, node string) bool {
	status, is := errors.AsType[*apierrors.StatusError](err)
	if !is || !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Kind == "leases" && details.Name == node
}

func (k *recordKeeper) logFailure(err error) {
	now := int64(sinceBoot())
	if last := k.loggedAt.Load(); last == 0 || now-last > int64(errorLogPeriod) {
		k.loggedAt.Store(now)
		k.Log.Warn("A request to the API server has failed", "err", err)
	}
}

func (k *recordKeeper) logRevocation(update watchdog.Update) {
	for _, record := range update.Records {
		if record.Node == k.Node && record.Revoked() && record.State.BootID == k.BootID {
			k.Log.Warn("The record is revoked, so the watchdog will reset this machine", "reason", record.Revocation.Reason)
		}
	}
}
