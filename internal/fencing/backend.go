package fencing

import (
	"context"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

// Backend is the world outside this process. Only jobs call it, each on a goroutine of its own.
type Backend interface {
	// AskPower asks all devices of a node.
	AskPower(ctx context.Context, node string) []power.Answer
	// SwitchPower switches the given devices of a node. It sends nothing once ctx has ended,
	// or while this process may have lost its leadership.
	SwitchPower(ctx context.Context, node string, devices []power.Device, state power.State) error
	// KubeletAnswers tries a TLS handshake with a node's kubelet.
	KubeletAnswers(ctx context.Context, node *kube.Node) bool

	// ReadRecord returns nil if there is no fencing record.
	ReadRecord(ctx context.Context) (*records.Fencing, error)
	// WriteRecord returns the record's new resourceVersion.
	WriteRecord(ctx context.Context, record *records.Fencing) (string, error)
	ReadOrders(ctx context.Context) (records.Orders, error)
	// ListAttachments returns the claims that are attached to each of some nodes, as NAMESPACE/NAME.
	ListAttachments(ctx context.Context, nodes []string) (map[string][]string, error)
}

// DryRun is a Backend that asks and reads, and only pretends to switch and to write.
type DryRun struct{ Backend }

// SwitchPower implements Backend.
func (DryRun) SwitchPower(context.Context, string, []power.Device, power.State) error { return nil }

// WriteRecord implements Backend.
func (DryRun) WriteRecord(context.Context, *records.Fencing) (string, error) { return "", nil }

// The names of the jobs.
const (
	JobAskPower        = "ask_power"
	JobPowerOff        = "power_off"
	JobPowerOn         = "power_on"
	JobTryKubelet      = "try_kubelet"
	JobReadRecord      = "read_fencing"
	JobWriteRecord     = "write_fencing"
	JobReadOrders      = "read_orders"
	JobListAttachments = "list_attachments"
)
