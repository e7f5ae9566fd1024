package live

import (
	"context"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/pager"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// ListAttachments implements fencing.Backend.
func (b *Backend) ListAttachments(ctx context.Context, nodes []string) (map[string][]string, error) {
	wanted := sets.New(nodes...)
	claims := map[string][]string{}
	pages := pager.New(b.listAttachmentPage)
	pages.PageBufferSize = 0
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		attachment := object.(*storagev1.VolumeAttachment)
		node := attachment.Spec.NodeName
		if !wanted.Has(node) {
			return nil
		}
		claim, err := b.claimOf(ctx, attachment.Spec.Source.PersistentVolumeName)
		claims[node] = append(claims[node], claim)
		return err
	})
	return claims, err
}

func (b *Backend) listAttachmentPage(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if err := b.Client.AwaitRateLimit(ctx); err != nil {
		return nil, err
	}
	page := &storagev1.VolumeAttachmentList{}
	request := b.get().AbsPath("/apis", storagev1.SchemeGroupVersion.String(), "volumeattachments")
	return page, request.VersionedParams(&options, scheme.ParameterCodec).Do(ctx).Into(page)
}

// claimOf returns the claim that a volume is bound to. A volume without one gets a name that no pod uses.
func (b *Backend) claimOf(ctx context.Context, volumeName *string) (string, error) {
	if volumeName == nil {
		return kube.InlineVolume, nil
	}
	if err := b.Client.AwaitRateLimit(ctx); err != nil {
		return "", err
	}
	var volume v1.PersistentVolume
	err := b.get().Resource("persistentvolumes").Name(*volumeName).Do(ctx).Into(&volume)
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	if claim := volume.Spec.ClaimRef; claim != nil {
		return claim.Namespace + "/" + claim.Name, nil
	}
	return "PersistentVolume " + *volumeName, nil
}
