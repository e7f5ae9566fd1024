package main

import "fmt"

// headlines are the figures at the top. Queries use the shorthand of main.go.
var headlines = []headline{
	{
		title:   "Leaders",
		about:   "Without one, dead nodes go unnoticed.",
		query:   `sum(nlm_leading{}) or vector(0)`,
		healthy: 1,
	},
	{
		title:   "Blind",
		about:   "Replicas that cannot see heartbeats, and so mark no node.",
		query:   `sum(nlm_blind{})`,
		healthy: 0,
	},
	{
		title:   "Nodes not Ready",
		about:   "`status` names them.",
		query:   `sum(node_collector_unhealthy_nodes_in_zone{})`,
		healthy: 0,
	},
	{
		title:   "Degraded nodes",
		about:   "Late or not Ready again and again.",
		query:   ofLeader("nlm_degraded_nodes"),
		healthy: 0,
	},
	{
		title:   "Holds",
		about:   "A pause, a mass silence, a full disruption or unreadable policies.",
		query:   "sum(" + ofLeader("nlm_hold_active") + ")",
		healthy: 0,
	},
	{
		title:   "Pods stuck terminating",
		about:   "Deleted, but their node is silent.",
		query:   ofLeader("nlm_stuck_terminating_pods"),
		healthy: 0,
	},
}

var rows = []row{
	{title: "Nodes", graphs: []graph{
		{
			title: "Ready nodes by zone",
			about: "At 45% or less, evictions may slow or stop.",
			unit:  "percent",
			lines: []line{
				{legend: "{{zone}}", query: byZone(`min by (zone) (node_collector_zone_health{})`)},
			},
		},
		{
			title: "Gaps between heartbeats",
			about: "Keep them well under the grace period. `tune` advises on it.",
			unit:  "s",
			lines: []line{
				{legend: "median", query: quantile(0.5, "nlm_heartbeat_gap_seconds")},
				{legend: "99.9th percentile", query: quantile(0.999, "nlm_heartbeat_gap_seconds")},
			},
		},
		{
			title: "Nodes held back, by cause",
			about: "`status NODE` says until when.",
			unit:  "short",
			lines: []line{
				{legend: "{{cause}}", query: ofLeader("nlm_held_nodes") + " > 0"},
			},
		},
	}},
	{title: "Actions", graphs: []graph{
		{
			title: "Changes to nodes and pods",
			about: "`history` lists them.",
			unit:  "ops",
			lines: []line{
				{legend: "{{action}}", query: `sum by (action) (rate(nlm_actions_total{}[$__rate_interval])) > 0`},
			},
		},
		{
			title: "Evictions",
			about: "Nodes that got a NoExecute taint, and pods deleted for one.",
			unit:  "ops",
			lines: []line{
				{
					legend: "nodes in {{zone}}",
					query:  byZone(`sum by (zone) (rate(node_collector_evictions_total{}[$__rate_interval]))`),
				},
				{legend: "pods", query: `sum(rate(taint_eviction_controller_pod_deletions_total{}[$__rate_interval]))`},
			},
		},
		{
			title: "Delay after the deadline",
			about: "99th percentile.",
			unit:  "s",
			lines: []line{
				{legend: "marking a node Unknown", query: quantile(0.99, "nlm_detection_delay_seconds")},
				{
					legend: "deleting a pod",
					query:  quantile(0.99, "taint_eviction_controller_pod_deletion_duration_seconds"),
				},
			},
		},
	}},
	{title: "The manager", graphs: []graph{
		{
			title: "Queues",
			about: "Nodes, or events, that wait for a request or for their zone's rate.",
			unit:  "short",
			lines: []line{
				{legend: "{{queue}}", query: ofLeader("nlm_queue_depth")},
			},
		},
		{
			title: "Requests",
			about: "The log names the object and the error of each failed write.",
			unit:  "reqps",
			lines: []line{
				{legend: "{{code}}", query: `sum by (code) (rate(rest_client_requests_total{}[$__rate_interval]))`},
				{legend: "failed writes", query: `sum(rate(nlm_failed_writes_total{}[$__rate_interval]))`},
			},
		},
		{
			title: "Memory",
			about: "Resident.",
			unit:  "bytes",
			lines: []line{
				{legend: "{{instance}}", query: `process_resident_memory_bytes{}`},
			},
		},
		{
			title: "CPU",
			about: "Of one core.",
			unit:  "percentunit",
			lines: []line{
				{legend: "{{instance}}", query: `rate(process_cpu_seconds_total{}[$__rate_interval])`},
			},
		},
	}},
	{title: "Policies and fencing, if you use them", graphs: []graph{
		{
			title: "Nodes by policy",
			about: "With those under a scoped pause or a condition rule.",
			unit:  "short",
			lines: []line{
				{legend: "{{policy}}", query: ofLeader("nlm_policy_nodes")},
				{legend: "paused", query: ofLeader("nlm_paused_nodes")},
				{legend: "unhealthy", query: ofLeader("nlm_unhealthy_nodes")},
			},
		},
		{
			title: "Machines by power",
			about: "A released node has the out-of-service taint.",
			unit:  "short",
			lines: []line{
				{legend: "{{power}}", query: ofLeader("nlm_machines")},
				{legend: "released", query: ofLeader("nlm_released_nodes")},
			},
		},
		{
			title: "Repairs",
			about: "A node whose repair has given up waits for a person.",
			unit:  "short",
			lines: []line{
				{legend: "under repair", query: `count(nlm_node_repair{} unless nlm_node_repair{stage="Failed"}) or vector(0)`},
				{legend: "given up", query: `count(nlm_node_repair{} and nlm_node_repair{stage="Failed"}) or vector(0)`},
				{legend: "{{result}} in the last hour", query: "sum by (result) (increase(nlm_repairs_total{}[1h]))"},
			},
		},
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
