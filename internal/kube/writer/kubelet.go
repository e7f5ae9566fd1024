package writer

import (
	"context"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

func (*Writer) shakeHands(ctx context.Context, r *action.Result) error {
	r.KubeletAnswers = kube.KubeletAnswers(ctx, r.Node.Kubelet)
	return nil
}
