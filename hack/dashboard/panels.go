package main

import "fmt"

var headlines = []headline{
	{"Leaders", "Without one, dead nodes go unnoticed.", `sum(nlm_leading{}) or vector(0)`, 1},
	{"Blind", "Replicas that cannot see heartbeats, and so mark no node.", `sum(nlm_blind{})`, 0},
	{"Nodes not Ready", "`status` names them.", `sum(node_collector_unhealthy_nodes_in_zone{})`, 0},
	{"Degraded nodes", "Late or not Ready again and again.", ofLeader("nlm_degraded_nodes"), 0},
	{"Holds", "A pause, a mass silence, a full disruption or unreadable policies.", "sum(" + ofLeader("nlm_hold_active") + ")", 0},
	{"Pods stuck terminating", "Deleted, but their node is silent.", ofLeader("nlm_stuck_terminating_pods"), 0},
}

var rows = []row{
	{"Nodes", []graph{
		{"Ready nodes by zone", "At 45% or less, evictions may slow or stop.", "percent", []line{
			{"{{zone}}", byZone(`min by (zone) (node_collector_zone_health{})`)}}},
		{"Gaps between heartbeats", "Keep them well under the grace period. `tune` advises on it.", "s", []line{
			{"median", quantile(0.5, "nlm_heartbeat_gap_seconds")},
			{"99.9th percentile", quantile(0.999, "nlm_heartbeat_gap_seconds")}}},
		{"Nodes held back, by cause", "`status NODE` says until when.", "short", []line{
			{"{{cause}}", ofLeader("nlm_held_nodes") + " > 0"}}},
	}},
	{"Actions", []graph{
		{"Changes to nodes and pods", "`history` lists them.", "ops", []line{
			{"{{action}}", `sum by (action) (rate(nlm_actions_total{}[$__rate_interval])) > 0`}}},
		{"Evictions", "Nodes that got a NoExecute taint, and pods deleted for one.", "ops", []line{
			{"nodes in {{zone}}", byZone(`sum by (zone) (rate(node_collector_evictions_total{}[$__rate_interval]))`)},
			{"pods", `sum(rate(taint_eviction_controller_pod_deletions_total{}[$__rate_interval]))`}}},
		{"Delay after the deadline", "99th percentile.", "s", []line{
			{"marking a node Unknown", quantile(0.99, "nlm_detection_delay_seconds")},
			{"deleting a pod", quantile(0.99, "taint_eviction_controller_pod_deletion_duration_seconds")}}},
	}},
	{"The manager", []graph{
		{"Queues", "Nodes, or events, that wait for a request or for their zone's rate.", "short", []line{
			{"{{queue}}", ofLeader("nlm_queue_depth")}}},
		{"Requests", "The log names the object and the error of each failed write.", "reqps", []line{
			{"{{code}}", `sum by (code) (rate(rest_client_requests_total{}[$__rate_interval]))`},
			{"failed writes", `sum(rate(nlm_failed_writes_total{}[$__rate_interval]))`}}},
		{"Memory", "Resident.", "bytes", []line{
			{"{{instance}}", `process_resident_memory_bytes{}`}}},
		{"CPU", "Of one core.", "percentunit", []line{
			{"{{instance}}", `rate(process_cpu_seconds_total{}[$__rate_interval])`}}},
	}},
	{"Policies and fencing, if you use them", []graph{
		{"Nodes by policy", "With those under a scoped pause or a condition rule.", "short", []line{
			{"{{policy}}", ofLeader("nlm_policy_nodes")},
			{"paused", ofLeader("nlm_paused_nodes")},
			{"unhealthy", ofLeader("nlm_unhealthy_nodes")}}},
		{"Machines by power", "A released node has the out-of-service taint.", "short", []line{
			{"{{power}}", ofLeader("nlm_machines")},
			{"released", ofLeader("nlm_released_nodes")}}},
	}},
}

// ofLeader picks the leader's gauge, as one line across changes of leader.
func ofLeader(gauge string) string {
	return fmt.Sprintf("max without (instance, pod) (%s{} and on (instance) nlm_leading{} == 1)", gauge)
}

func quantile(q float64, histogram string) string {
	return fmt.Sprintf("histogram_quantile(%g, sum by (le) (rate(%s_bucket{}[$__rate_interval])))", q, histogram)
}

// byZone puts a slash for the NUL byte that parts a zone label's region from its zone.
func byZone(query string) string {
	return fmt.Sprintf(`label_replace(%s, "zone", "$1/$2", "zone", "(.*):\\x00:(.*)")`, query)
}
