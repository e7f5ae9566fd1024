package status

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/impact"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/health/zones"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// ErrNoNode says that a named node does not exist. The report then has the others.
var ErrNoNode = errors.New("there is no node")

// Narrow makes a report one of the named and the selected nodes, troubled or not.
func (r *Reader) Narrow(ctx context.Context, report *Report, names []string, selector string) error {
	// One list of all nodes would be megabytes, which --watch would fetch each second.
	var queries []metav1.ListOptions
	for _, name := range names {
		queries = append(queries, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	}
	if selector != "" {
		queries = append(queries, metav1.ListOptions{LabelSelector: selector})
	}
	described, found := []records.TroubledNode{}, sets.New[string]()
	for _, query := range queries {
		query.ResourceVersion = "0"
		listed, err := r.Cluster.List(ctx, kube.Nodes, query)
		if err != nil {
			return fmt.Errorf("listing the nodes: %w", err)
		}
		for _, object := range listed.Objects {
			if node, ok := object.(*kube.Node); ok && !found.Has(node.Name) {
				described = append(described, report.describe(node))
				found.Insert(node.Name)
			}
		}
	}
	slices.SortFunc(described, func(a, b records.TroubledNode) int { return cmp.Compare(a.Name, b.Name) })
	report.Nodes, report.OmittedNodes = described, 0
	report.Machines = slices.DeleteFunc(report.Machines, func(m records.Machine) bool { return !found.Has(m.Node) })
	if missing := sets.New(names...).Difference(found); len(missing) > 0 {
		return fmt.Errorf("%w %s", ErrNoNode, table.Some(sets.List(missing), 3))
	}
	return nil
}

// describe adds what a Node says to what the leader has recorded of it, if anything.
func (r *Report) describe(node *kube.Node) records.TroubledNode {
	described := records.TroubledNode{Name: node.Name, Zone: zones.DisplayName(node.Zone), Saw: "no trouble", Signs: []records.Sign{records.NoTrouble}}
	if i := slices.IndexFunc(r.Nodes, func(n records.TroubledNode) bool { return n.Name == node.Name }); i >= 0 {
		described = r.Nodes[i]
	} else if !r.recorded || r.OmittedNodes > 0 || node.Unhealthy() {
		described.Saw, described.Signs = "nothing recorded", []records.Sign{records.NothingRecorded}
	}
	match := r.settingsOf(node)
	described.Ready, described.Policy = string(cmp.Or(node.Ready, "None")), match.Settings.Policy
	if described.Held == nil && match.Pause != nil {
		described.Held = match.Pause.Hold()
	}
	return described
}

// Troubled returns those of its nodes that are, or may be, in trouble.
func (r *Report) Troubled() sets.Set[string] {
	troubled := sets.New[string]()
	for _, n := range r.Nodes {
		if !slices.Contains(n.Signs, records.NoTrouble) {
			troubled.Insert(n.Name)
		}
	}
	return troubled
}

// AddImpact adds what the troubled nodes mean for workloads and Services. It drops the measurements, which tune shows.
func (r *Reader) AddImpact(ctx context.Context, report *Report) {
	report.Heartbeats = nil
	if troubled := report.Troubled(); len(troubled) > 0 {
		report.Impact = impact.Of(ctx, r.Client, troubled)
	}
}

// Fingerprint is the same for two reports between which only time has passed.
func (r *Report) Fingerprint() string {
	timeless := *r
	timeless.Now, timeless.Updated, timeless.Expires, timeless.Heartbeats, timeless.Impact = time.Time{}, time.Time{}, time.Time{}, nil, nil
	// Nothing in a Report fails to encode.
	text, _ := json.Marshal(timeless)
	return string(text)
}
