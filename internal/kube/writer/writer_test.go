package writer

import (
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

func TestEveryKindHasASenderUnlessItIsForAWatch(t *testing.T) {
	for _, kind := range action.Kinds() {
		if has, needs := senders[kind] != nil, !kind.Traits().ForWatch; has != needs {
			t.Errorf("%s: has a sender: %v, needs one: %v", kind, has, needs)
		}
	}
}
