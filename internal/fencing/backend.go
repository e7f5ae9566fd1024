package fencing

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

// Backend is the world outside this process. Only jobs call it, each on a goroutine of its own.
type Backend interface {
	WatchdogBackend

	// AskPower asks the given devices of a node.
	AskPower(ctx context.Context, node string, devices []power.Device) []power.Answer
	// SwitchPower switches the given devices of a node. It sends nothing once ctx has ended,
	// or while this process may have lost its leadership.
	SwitchPower(ctx context.Context, node string, devices []power.Device, state power.State) error
	// LiftHold removes our annotation from the BareMetalHosts of the given devices of a node.
	LiftHold(ctx context.Context, node string, devices []power.Device) error
	// KubeletAnswers tries a TLS handshake with a node's kubelet.
	KubeletAnswers(ctx context.Context, node *kube.Node) bool

	// ReadRecord returns nil if there is no fencing record.
	ReadRecord(ctx context.Context) (*records.Fencing, error)
	// WriteRecord returns the record's new resourceVersion.
	WriteRecord(ctx context.Context, record *records.Fencing) (string, error)
	ReadOrders(ctx context.Context) (records.Orders, error)
	// ListAttachments returns the claims that are attached to each of some nodes, as NAMESPACE/NAME.
	ListAttachments(ctx context.Context, nodes []string) (map[string][]string, error)

	// HandOver ends this process's leadership if a standby runs on another node, and fails if none does.
	HandOver(ctx context.Context) error

	RepairBackend
}

// RepairBackend is what only repairs need of the API server.
type RepairBackend interface {
	// SetRepairCondition writes the condition UnderRepair. The zero value removes it.
	SetRepairCondition(ctx context.Context, node *kube.Node, condition v1.NodeCondition) error
	// DeleteNode deletes a Node by its UID.
	DeleteNode(ctx context.Context, node *kube.Node) error
	// CheckStep says why a step could not work for want of a template or a right; "" if it could.
	CheckStep(ctx context.Context, step policy.RepairStep) (problem string, err error)

	// CreateRemediation succeeds too if the object exists already.
	CreateRemediation(ctx context.Context, remediation records.Remediation) error
	// ReadRemediation returns the object's condition Succeeded, or the zero value.
	ReadRemediation(ctx context.Context, remediation records.Remediation) (metav1.Condition, error)
	// StopRemediation marks the object as timed out. Like DeleteRemediation, it succeeds if there is none.
	StopRemediation(ctx context.Context, remediation records.Remediation) error
	DeleteRemediation(ctx context.Context, remediation records.Remediation) error
}

// DryRun is a Backend that asks and reads, and only pretends to switch and to write.
type DryRun struct{ Backend }

// SwitchPower implements Backend.
func (DryRun) SwitchPower(context.Context, string, []power.Device, power.State) error { return nil }

// LiftHold implements Backend.
func (DryRun) LiftHold(context.Context, string, []power.Device) error { return nil }

// WriteRecord implements Backend.
func (DryRun) WriteRecord(context.Context, *records.Fencing) (string, error) { return "", nil }

// HandOver implements Backend.
func (DryRun) HandOver(context.Context) error { return nil }

// SetRepairCondition implements Backend.
func (DryRun) SetRepairCondition(context.Context, *kube.Node, v1.NodeCondition) error { return nil }

// DeleteNode implements Backend.
func (DryRun) DeleteNode(context.Context, *kube.Node) error { return nil }

// CreateRemediation implements Backend.
func (DryRun) CreateRemediation(context.Context, records.Remediation) error { return nil }

// StopRemediation implements Backend.
func (DryRun) StopRemediation(context.Context, records.Remediation) error { return nil }

// DeleteRemediation implements Backend.
func (DryRun) DeleteRemediation(context.Context, records.Remediation) error { return nil }

// The names of the jobs.
const (
	JobAskPower        = "ask_power"
	JobPowerOff        = "power_off"
	JobPowerOn         = "power_on"
	JobLiftHold        = "lift_hold"
	JobTryKubelet      = "try_kubelet"
	JobReadRecord      = "read_fencing"
	JobWriteRecord     = "write_fencing"
	JobReadOrders      = "read_orders"
	JobListAttachments = "list_attachments"
	JobHandOver        = "hand_over"

	JobSetRepairCondition = "set_repair_condition"
	JobCheckStep          = "check_step"
	JobDeleteNode         = "delete_node"
	JobRemediate          = "remediate"
	JobReadRemediation    = "read_remediation"
	JobTidyRemediation    = "tidy_remediation"
)
