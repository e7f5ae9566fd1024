package script

import (
	"maps"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"
)

// span says whether a verb takes "for DURATION", after which it is undone.
type span uint8

const (
	// instant verbs take no duration.
	instant span = iota
	// open verbs last to the end of the run unless they have a duration.
	open
	// bounded verbs need a duration.
	bounded
)

// verb is the first word of a line after its time.
type verb struct {
	// parse reads the arguments. It returns nil if it has changed the script and leaves nothing to do.
	parse func(*line) act
	span  span
	// setupOnly says that the verb holds for the whole run, and so takes no time.
	setupOnly bool
}

var verbs = map[string]verb{
	"set":    {parse: set, setupOnly: true},
	"show":   {parse: show, setupOnly: true},
	"hide":   {parse: hide, setupOnly: true},
	"status": {parse: status},
	"end":    {parse: end},

	"nodes":     {parse: addNodes},
	"kill":      {parse: kill, span: open},
	"revive":    {parse: revive},
	"report":    {parse: report, span: open},
	"starve":    {parse: starve, span: open},
	"delete":    {parse: deleteNodes, span: open},
	"taint":     {parse: taint, span: open},
	"untaint":   {parse: untaint},
	"cordon":    {parse: cordon, span: open},
	"mislabel":  {parse: mislabel},
	"outdate":   {parse: outdate},
	"pod":       {parse: addPods},
	"edit":      {parse: editPod},
	"terminate": {parse: terminatePod},
	"replace":   {parse: replacePod},
	"budget":    {parse: budget},
	"service":   {parse: service},
	"churn":     {parse: once((*sim.World).ChurnPods)},

	"pause":  {parse: pause, span: bounded},
	"resume": {parse: resume},

	"policy":        {parse: setPolicy, span: open},
	"deny-policies": {parse: undoable((*sim.World).DenyPolicies), span: open},
	"label":         {parse: label, span: open},
	"detect":        {parse: detect, span: open},
	"answer":        {parse: answer, span: open},

	"built-in": {parse: runBuiltIn, span: open},
	"others":   {parse: once((*sim.World).NoteChangesByOthers)},

	"freeze":  {parse: undoable((*sim.World).Freeze), span: bounded},
	"crash":   {parse: replaceLeader((*sim.World).Crash), span: open},
	"stop":    {parse: replaceLeader((*sim.World).Stop), span: open},
	"restart": {parse: restart, span: open},

	"outage":      {parse: undoable((*sim.World).Outage), span: open},
	"etcd-full":   {parse: undoable((*sim.World).FillStore), span: open},
	"backup":      {parse: backup},
	"restore":     {parse: restore},
	"stall":       {parse: stall, span: open},
	"wedge":       {parse: onWatches((*sim.World).Wedge)},
	"expire":      {parse: onWatches((*sim.World).Expire)},
	"fail":        {parse: fault(sim.Fail), span: open},
	"refuse":      {parse: fault(sim.Refuse), span: open},
	"shed":        {parse: fault(sim.Shed), span: open},
	"hang":        {parse: fault(sim.Hang), span: open},
	"slow":        {parse: fault(sim.Slow), span: open},
	"lose-answer": {parse: fault(sim.LoseAnswer), span: open},
}

func init() { maps.Copy(verbs, fencingVerbs) }

// final makes an act of something that cannot be undone.
func final(do func(*stage)) act {
	return func(st *stage) func() {
		do(st)
		return nil
	}
}

// once makes a verb without arguments of something that cannot be undone.
func once(do func(*sim.World)) func(*line) act {
	return func(*line) act {
		return final(func(st *stage) { do(st.World) })
	}
}

// undoable makes a verb without arguments of something that returns what ends it.
func undoable(begin func(*sim.World) (end func())) func(*line) act {
	return func(*line) act {
		return func(st *stage) func() { return begin(st.World) }
	}
}
