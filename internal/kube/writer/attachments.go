package writer

import (
	"context"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// listAttachments names the claim behind each VolumeAttachment of some nodes.
func (w *Writer) listAttachments(ctx context.Context, r *action.Result) error {
	r.Attached = map[string][]string{}
	for _, node := range r.Nodes {
		r.Attached[node] = nil
	}
	for page := (metav1.ListOptions{Limit: sampleSize}); ; {
		var list storagev1.VolumeAttachmentList
		if err := w.client.Core.Get().MaxRetries(0).Timeout(kube.RequestTimeout).AbsPath("/apis", storagev1.SchemeGroupVersion.String(), "volumeattachments").
			VersionedParams(&page, scheme.ParameterCodec).Do(ctx).Into(&list); err != nil {
			return err
		}
		for _, attachment := range list.Items {
			if claims, wanted := r.Attached[attachment.Spec.NodeName]; wanted {
				claim, err := w.claimOf(ctx, attachment.Spec.Source.PersistentVolumeName)
				if err != nil {
					return err
				}
				r.Attached[attachment.Spec.NodeName] = append(claims, claim)
			}
		}
		if page.Continue = list.Continue; page.Continue == "" {
			return nil
		}
		if err := w.client.AwaitRateLimit(ctx); err != nil {
			return err
		}
	}
}

// claimOf gives a volume that has no claim a name that no pod uses.
func (w *Writer) claimOf(ctx context.Context, volumeName *string) (string, error) {
	if volumeName == nil {
		return kube.InlineVolume, nil
	}
	if err := w.client.AwaitRateLimit(ctx); err != nil {
		return "", err
	}
	var volume v1.PersistentVolume
	err := w.client.Core.Get().MaxRetries(0).Timeout(kube.RequestTimeout).Resource("persistentvolumes").Name(*volumeName).Do(ctx).Into(&volume)
	if claim := volume.Spec.ClaimRef; err == nil && claim != nil {
		return claim.Namespace + "/" + claim.Name, nil
	} else if err == nil || apierrors.IsNotFound(err) {
		return "PersistentVolume " + *volumeName, nil
	}
	return "", err
}
