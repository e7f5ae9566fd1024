// Package live connects the fencing controller to the real world: the API server, kubelets, fence devices and metrics.
package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/devices"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// writeTimeout is a little more than the minute that the API server allows a request.
const writeTimeout = 65 * time.Second

// Backend implements fencing.Backend.
type Backend struct {
	*Watchdogs
	Client *kube.Client
	Home   records.Home
	// Devices is nil without a device file. No node has a device then, so nothing calls it.
	Devices *devices.Switchboard
	// MayAct reports whether this process leads, and its plans are current.
	MayAct func() bool
	// Resign ends this process's leadership if a standby runs on another node.
	Resign func(context.Context) error
}

// HandOver implements fencing.Backend.
func (b *Backend) HandOver(ctx context.Context) error { return b.Resign(ctx) }

// AskPower implements fencing.Backend.
func (b *Backend) AskPower(ctx context.Context, node string, wanted []power.Device) []power.Answer {
	if b.Devices == nil {
		return nil
	}
	return b.Devices.Ask(ctx, node, wanted)
}

// SwitchPower implements fencing.Backend.
func (b *Backend) SwitchPower(ctx context.Context, node string, wanted []power.Device, state power.State) error {
	if b.Devices == nil {
		return errors.New("this manager has no --fence-devices")
	}
	return b.Devices.Switch(ctx, node, wanted, state, b.allowedWithin(ctx))
}

// allowedWithin returns what a device asks before each write. A request that is cancelled takes a moment
// to end, and must write nothing in it.
func (b *Backend) allowedWithin(ctx context.Context) func() bool {
	return func() bool { return b.MayAct() && ctx.Err() == nil }
}

// LiftHold implements fencing.Backend.
func (b *Backend) LiftHold(ctx context.Context, node string, wanted []power.Device) error {
	return b.Devices.LiftHold(ctx, node, wanted, b.allowedWithin(ctx))
}

// KubeletAnswers implements fencing.Backend.
func (*Backend) KubeletAnswers(ctx context.Context, node *kube.Node) bool {
	return kube.KubeletAnswers(ctx, node.Kubelet)
}

// ReadRecord implements fencing.Backend.
func (b *Backend) ReadRecord(ctx context.Context) (*records.Fencing, error) {
	configMap, err := b.getConfigMap(ctx, b.Home.FencingName())
	if configMap == nil {
		return nil, err
	}
	record, err := records.ReadFencing(configMap)
	if err != nil {
		return nil, fmt.Errorf("%w; restore it, or delete it and repeat the drills", err)
	}
	if b.Devices != nil {
		b.Devices.InheritRefusals(record.Refusals)
	}
	return record, nil
}

// ReadOrders implements fencing.Backend.
func (b *Backend) ReadOrders(ctx context.Context) (records.Orders, error) {
	configMap, err := b.getConfigMap(ctx, b.Home.OrdersName())
	if configMap == nil {
		return records.Orders{}, err
	}
	return records.ReadOrders(configMap)
}

// getConfigMap returns nil, and no error, for one that does not exist.
func (b *Backend) getConfigMap(ctx context.Context, name string) (*v1.ConfigMap, error) {
	b.Client.SpendToken()
	configMap := &v1.ConfigMap{}
	err := b.get().Namespace(b.Home.Namespace).Resource("configmaps").Name(name).Do(ctx).Into(configMap)
	switch {
	case err == nil:
		return configMap, nil
	case apierrors.IsNotFound(err):
		return nil, nil
	}
	return nil, withRemedy(err, "apply manifests/rbac.yaml")
}

// withRemedy says what to do about an error that a missing right has caused.
func withRemedy(err error, remedy string) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; %s", err, remedy)
	}
	return err
}

func (b *Backend) get() *rest.Request {
	return b.Client.Core.Get().MaxRetries(0).Timeout(kube.RequestTimeout)
}

// WriteRecord implements fencing.Backend.
func (b *Backend) WriteRecord(ctx context.Context, record *records.Fencing) (string, error) {
	configuration, err := record.Record(b.Home)
	if err != nil {
		return "", err
	}
	body, err := json.Marshal(configuration)
	if err != nil {
		return "", err
	}
	b.Client.SpendToken()
	stored := &v1.ConfigMap{}
	err = b.Client.Core.Patch(types.ApplyPatchType).MaxRetries(0).Timeout(writeTimeout).
		Namespace(b.Home.Namespace).Resource("configmaps").Name(b.Home.FencingName()).
		Param("fieldManager", records.FieldManager).Param("force", "true").
		Body(body).Do(ctx).Into(stored)
	return stored.ResourceVersion, err
}
