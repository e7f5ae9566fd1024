package records

import (
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// statusErrorAnnotation starts with its writer's identity, because it may outlast that writer's term.
const statusErrorAnnotation = "node-lifecycle-manager.io/status-error"

// NoteStatusError says on the leader Lease why its holder cannot write the status record. Nil says that it can.
func NoteStatusError(lease *coordinationv1.Lease, failure error) {
	if failure == nil {
		delete(lease.Annotations, statusErrorAnnotation)
		return
	}
	note := holderPrefix(lease) + truncate(failure.Error(), LongestReason)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, statusErrorAnnotation, note)
}

// StatusError returns what the Lease's present holder has noted, or "".
func StatusError(lease *coordinationv1.Lease) string {
	failure, ok := strings.CutPrefix(lease.Annotations[statusErrorAnnotation], holderPrefix(lease))
	if !ok {
		return ""
	}
	return failure
}

func holderPrefix(lease *coordinationv1.Lease) string {
	return ptr.Deref(lease.Spec.HolderIdentity, "") + ": "
}
