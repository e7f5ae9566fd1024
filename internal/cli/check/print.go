package check

import (
	"fmt"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// Tables has a row for each finding, and one for each remedy. Unless wide is set, one problem on many nodes is one row.
func (fs Findings) Tables(wide bool) []table.Table {
	if !wide {
		fs = fs.merged()
	}
	// A cell that is empty would be printed as a dash.
	const blank = " "
	var t table.Table
	for _, f := range fs {
		t.Add(string(f.Result), f.Check, f.Detail)
		if f.Remedy != "" {
			t.Add(blank, blank, "Remedy: "+f.Remedy)
		}
	}
	return []table.Table{t}
}

// merged has one finding for all those that differ only in the names and addresses of their nodes and devices.
func (fs Findings) merged() Findings {
	var merged Findings
	firstOf := map[Finding]int{}
	nodes := map[int][]string{}
	for _, f := range fs {
		i, seen := firstOf[f.problem()]
		if !seen || f.node == "" {
			i = len(merged)
			firstOf[f.problem()] = i
			merged = append(merged, f)
		}
		if !slices.Contains(nodes[i], f.node) {
			nodes[i] = append(nodes[i], f.node)
		}
	}
	for i, names := range nodes {
		if len(names) > 1 {
			merged[i].Detail = fmt.Sprintf("%d nodes (%s; -o wide has each), such as %s",
				len(names), some(names), merged[i].Detail)
		}
	}
	return merged
}

// problem returns a finding without what names its node, or is an address.
func (f Finding) problem() Finding {
	f.Detail = table.Gist(f.Detail, f.node)
	f.node = ""
	return f
}
