package impact

import (
	"strconv"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// maxRows is the length of a table that is not wide.
const maxRows = 15

// Tables returns the impact for people. Unless wide is set, long tables are cut short.
func (i *Impact) Tables(wide bool) []table.Table {
	var warnings table.Table
	for _, unread := range i.Unread {
		warnings.Add(unread.Warning())
	}
	return []table.Table{Brief(i.workloadTable(), wide), Brief(i.serviceTable(), wide), warnings}
}

func (i *Impact) workloadTable() table.Table {
	if len(i.Workloads) == 0 {
		return nil
	}
	t := table.Table{{"WORKLOAD", "KIND", "PODS HIT", "OF THOSE, READY", "TERMINATING"}}
	for _, w := range i.Workloads {
		t.Add(w.Namespace+"/"+w.Name, w.Kind, strconv.Itoa(w.Pods), strconv.Itoa(w.Ready), strconv.Itoa(w.Terminating))
	}
	return t
}

func (i *Impact) serviceTable() table.Table {
	if len(i.DarkServices) == 0 {
		return nil
	}
	t := table.Table{{"SERVICE WITH NO READY ENDPOINT"}}
	for _, service := range i.DarkServices {
		t.Add(service.Namespace + "/" + service.Name)
	}
	return t
}

// Brief cuts a long table short, unless wide is set.
func Brief(t table.Table, wide bool) table.Table {
	if wide {
		return t
	}
	return t.Limit(maxRows, "-o wide has all")
}
