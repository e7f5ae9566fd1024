package writer

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// classify returns the outcome that an error stands for.
func classify(err error) action.Outcome {
	if err == nil {
		return action.OK
	}
	if errors.Is(err, errUndone) || errors.Is(err, errNotLeading) {
		return action.Refused
	}
	var statusError *apierrors.StatusError
	hasStatus := errors.As(err, &statusError)
	if !hasStatus || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) {
		return action.Lost
	}

	status := statusError.Status()
	switch {
	case DeniedByAdmission(status.Message):
		return action.Refused
	case apierrors.IsNotFound(err):
		return action.Missing
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), namesAnotherUID(status):
		return action.Outdated
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		return action.OverBudget
	case apierrors.IsTooManyRequests(err), status.Code >= http.StatusInternalServerError:
		return action.Failed
	}
	return action.Refused
}

// DeniedByAdmission recognises the answer of a webhook or an admission policy. Those may choose any status code,
// so it goes by the words that the API server puts around their message.
func DeniedByAdmission(message string) bool {
	return strings.Contains(message, "admission webhook") || strings.Contains(message, "AdmissionPolicy")
}

// namesAnotherUID recognises a patch of an object that was replaced, which the API server refuses as invalid.
func namesAnotherUID(status metav1.Status) bool {
	if status.Details == nil {
		return false
	}
	isAboutUID := func(cause metav1.StatusCause) bool { return cause.Field == "metadata.uid" }
	return slices.ContainsFunc(status.Details.Causes, isAboutUID)
}
