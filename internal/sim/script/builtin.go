package script

import "github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"

var builtInWords = map[string]string{"auto": "auto", "on": "on", "off": "off"}

var (
	onInPod  = records.BuiltInController{State: records.On, Evidence: "in its pod"}
	offInPod = records.BuiltInController{State: records.Off, Evidence: "in its pod"}
	// builtInPods has what the pod of kube-controller-manager says, by the controllers that it runs.
	builtInPods = map[string]records.BuiltIn{
		"both":           {NodeLifecycle: onInPod, TaintEviction: onInPod},
		"node-lifecycle": {NodeLifecycle: onInPod, TaintEviction: offInPod},
		"taint-eviction": {NodeLifecycle: offInPod, TaintEviction: onInPod},
		"neither":        {NodeLifecycle: offInPod, TaintEviction: offInPod},
	}
)

// runBuiltIn starts some of kube-controller-manager's controllers.
func runBuiltIn(l *line) act {
	pods := choose(l, "controller", l.next("the controllers to run"), builtInPods)
	pods.Timing = records.DefaultBuiltInTiming
	visible := l.flag("visible")
	return func(st *stage) func() {
		if visible {
			st.ShowBuiltInPods(pods)
		}
		return st.RunBuiltIn(pods)
	}
}
