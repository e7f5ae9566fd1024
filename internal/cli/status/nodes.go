package status

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// ErrNoNode says that a named node does not exist. The report then has the other nodes.
var ErrNoNode = errors.New("there is no node")

// Select returns the named nodes and those that a selector matches now. It returns nil if neither is given.
func (r *Reader) Select(ctx context.Context, names []string, selector string) (sets.Set[string], error) {
	if len(names) == 0 && selector == "" {
		return nil, nil
	}
	selected := sets.New(names...)
	if selector == "" {
		return selected, nil
	}
	nodes, err := r.Cluster.List(ctx, kube.Nodes, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing the nodes for --selector: %w", err)
	}
	if len(nodes.Objects) == 0 {
		return nil, fmt.Errorf("no node matches --selector %q", selector)
	}
	for _, node := range nodes.Objects {
		selected.Insert(node.Identity().Name)
	}
	return selected, nil
}

// Narrow makes a report one of the named and the selected nodes, whether they are in trouble or not.
func (r *Reader) Narrow(ctx context.Context, report *Report, names []string, selector string) error {
	nodes, err := r.listNodes(ctx, names, selector)
	if err != nil {
		return err
	}
	report.narrowTo(nodes)
	missing := sets.New(names...).Difference(sets.KeySet(nodes))
	if len(missing) > 0 {
		return fmt.Errorf("%w %s", ErrNoNode, table.Some(sets.List(missing), 3))
	}
	return nil
}

// listNodes makes a request for each name. One list of all nodes would be megabytes, which --watch
// would fetch every second.
func (r *Reader) listNodes(ctx context.Context, names []string, selector string) (map[string]*kube.Node, error) {
	var queries []metav1.ListOptions
	for _, name := range names {
		queries = append(queries, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
	}
	if selector != "" {
		queries = append(queries, metav1.ListOptions{LabelSelector: selector, ResourceVersion: "0"})
	}
	nodes := map[string]*kube.Node{}
	for _, query := range queries {
		found, err := r.queryNodes(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, node := range found {
			nodes[node.Name] = node
		}
	}
	return nodes, nil
}

// allCached asks for all objects of a kind, from the API server's cache.
var allCached = metav1.ListOptions{ResourceVersion: "0"}

func (r *Reader) queryNodes(ctx context.Context, query metav1.ListOptions) ([]*kube.Node, error) {
	list, err := r.Cluster.List(ctx, kube.Nodes, query)
	if err != nil {
		return nil, fmt.Errorf("listing the nodes: %w", err)
	}
	var nodes []*kube.Node
	for _, object := range list.Objects {
		if node, ok := object.(*kube.Node); ok {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}

// narrowTo makes the report list exactly these nodes, in the order of their names.
func (r *Report) narrowTo(nodes map[string]*kube.Node) {
	described := []records.TroubledNode{}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		described = append(described, r.describe(nodes[name]))
	}
	r.Nodes = described
	r.OmittedNodes = 0
	r.keepMachinesOf(nodes)
}

// describe adds what a Node says to what the leader has recorded of it.
func (r *Report) describe(node *kube.Node) records.TroubledNode {
	described := r.recordOf(node)
	match := r.settingsOf(node)
	described.Ready = string(cmp.Or(node.Ready, "None"))
	described.Policy = match.Settings.Policy
	if described.Held == nil && match.Pause != nil {
		described.Held = match.Pause.Hold()
	}
	return described
}

// recordOf returns the leader's entry for a node. The leader records only troubled nodes, so for any
// other node it returns an entry that says what that silence means.
func (r *Report) recordOf(node *kube.Node) records.TroubledNode {
	for _, recorded := range r.Nodes {
		if recorded.Name == node.Name {
			return recorded
		}
	}
	entry := records.TroubledNode{Name: node.Name, Zone: zones.DisplayName(node.Zone)}
	entry.Saw = "nothing recorded"
	entry.Signs = []records.Sign{records.NothingRecorded}
	if r.judgedHere {
		entry.Saw = "neither silent nor unhealthy; only a leader could tell more"
	} else if r.recordIsComplete() && !node.Unhealthy() {
		entry.Saw = "no trouble"
		entry.Signs = []records.Sign{records.NoTrouble}
	}
	return entry
}

// recordIsComplete reports whether a node that the report does not list is in no trouble.
func (r *Report) recordIsComplete() bool { return r.recorded && r.OmittedNodes == 0 }

// Troubled returns the names of the report's nodes that are, or may be, in trouble.
func (r *Report) Troubled() sets.Set[string] {
	troubled := sets.New[string]()
	for _, node := range r.Nodes {
		if !slices.Contains(node.Signs, records.NoTrouble) {
			troubled.Insert(node.Name)
		}
	}
	return troubled
}

// AddImpact adds what the troubled nodes mean for workloads and Services. It drops the measured
// heartbeats, which are for the tune command.
func (r *Reader) AddImpact(ctx context.Context, report *Report) {
	report.Heartbeats = nil
	if troubled := report.Troubled(); len(troubled) > 0 {
		report.Impact = impact.Of(ctx, r.Client, troubled)
	}
}

// AddLabels lets the diagnosis say what the troubled nodes have in common.
func (r *Reader) AddLabels(ctx context.Context, report *Report) {
	if report.labels != nil || len(report.findings()) == 0 || len(report.cases()) < 2 {
		return
	}
	// Without the labels, the diagnosis names the nodes instead.
	nodes, _ := r.queryNodes(ctx, allCached)
	report.labels = labelsOf(nodes)
}

func labelsOf(nodes []*kube.Node) map[string]labels.Set {
	byNode := map[string]labels.Set{}
	for _, node := range nodes {
		byNode[node.Name] = node.Labels.Set()
	}
	return byNode
}

// Fingerprint is the same for two reports between which only time has passed.
func (r *Report) Fingerprint() string {
	timeless := *r
	timeless.Now = time.Time{}
	timeless.Updated = time.Time{}
	timeless.Expires = time.Time{}
	timeless.Heartbeats = nil
	timeless.Impact = nil
	// Nothing in a Report fails to encode.
	text, _ := json.Marshal(timeless)
	return string(text)
}
