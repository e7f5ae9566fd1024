package nodelifecycle

import (
	"context"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
)

// complainingLeases notes on each renewal of the leader Lease why the status record
// cannot be written. The Lease is the one other place that the status command reads.
type complainingLeases struct {
	coordinationclient.LeasesGetter
	statusError *atomic.Pointer[error]
}

func (c complainingLeases) Leases(namespace string) coordinationclient.LeaseInterface {
	return complainingLease{c.LeasesGetter.Leases(namespace), c.statusError}
}

type complainingLease struct {
	coordinationclient.LeaseInterface
	statusError *atomic.Pointer[error]
}

func (c complainingLease) Update(ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	var failure error
	if latest := c.statusError.Load(); latest != nil {
		failure = *latest
	}
	records.NoteStatusError(lease, failure)
	return c.LeaseInterface.Update(ctx, lease, options)
}
