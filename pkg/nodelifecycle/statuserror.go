package nodelifecycle

import (
	"context"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// statusErrorLeases is the election's client. On each renewal of the leader's Lease it notes why the status record
// cannot be written, if that is so, because the Lease is the one other place that the status command reads.
type statusErrorLeases struct {
	coordinationclient.LeasesGetter
	statusError *atomic.Pointer[error]
}

func (c statusErrorLeases) Leases(namespace string) coordinationclient.LeaseInterface {
	return statusErrorLease{LeaseInterface: c.LeasesGetter.Leases(namespace), statusError: c.statusError}
}

// statusErrorLease is statusErrorLeases in one namespace.
type statusErrorLease struct {
	coordinationclient.LeaseInterface
	statusError *atomic.Pointer[error]
}

func (c statusErrorLease) Update(
	ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions,
) (*coordinationv1.Lease, error) {
	records.NoteStatusError(lease, ptr.Deref(c.statusError.Load(), nil))
	return c.LeaseInterface.Update(ctx, lease, options)
}
