package records

import (
	"fmt"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// statusErrorAnnotation starts with its writer's identity, because a leader of an
// older release leaves it on the Lease.
const statusErrorAnnotation = "node-lifecycle-manager.io/status-error"

// NoteStatusError says on the leader Lease why its holder cannot write the status record; nil if it can.
func NoteStatusError(lease *coordinationv1.Lease, failure error) {
	delete(lease.Annotations, statusErrorAnnotation)
	if failure != nil {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, statusErrorAnnotation,
			fmt.Sprintf("%s: %.*s", ptr.Deref(lease.Spec.HolderIdentity, ""), LongestReason, failure))
	}
}

// StatusError returns what the Lease's holder noted; "" if nothing.
func StatusError(lease *coordinationv1.Lease) string {
	failure, current := strings.CutPrefix(lease.Annotations[statusErrorAnnotation], ptr.Deref(lease.Spec.HolderIdentity, "")+": ")
	if !current {
		return ""
	}
	return failure
}
