package sim_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

var seeds = flag.Int("seeds", 32, "how many random scripts to play")

// profile is one kind of cluster for the random scripts.
type profile struct {
	name string
	// setup has the lines that make the cluster so.
	setup []string
	// fast shortens every time in the script tenfold.
	fast bool
}

var profiles = []profile{
	{name: "default"},
	{name: "mass-silence", setup: []string{"set mass-silence-threshold=0.6 mass-silence-hold=4m"}},
	{name: "budget-wait", setup: []string{"set disruption-budget-wait=90s pod-eviction-timeout=1m"}},
	{name: "degraded-evict", setup: []string{
		"set degraded-node-action=evict degraded-node-window=8m",
		"starve a-6,b-6 45s for 15m",
		"pod job a-6,b-6 count=6 tolerate=down:10m",
	}},
	{name: "short-grace", fast: true, setup: []string{
		"set node-monitor-grace-period=4s renewal-interval=1s node-eviction-rate=1",
	}},
	{name: "no-taint-eviction", setup: []string{"set taint-eviction=false"}},
	{name: "excluded", setup: []string{"nodes c,d 2 excluded", "pod web d tolerate=down:20s"}},
	{name: "low-rate-limit", setup: []string{
		"set kube-api-qps=8 kube-api-burst=10 large-cluster-size-threshold=5 secondary-node-eviction-rate=0.03",
	}},
}

func profileOf(seed int) profile {
	return profiles[seed%len(profiles)]
}

func (p profile) scaled(d time.Duration) time.Duration {
	if p.fast {
		return d / 10
	}
	return d
}

const (
	// troubleLasts is how long a random script goes on making trouble.
	troubleLasts = 20 * time.Minute
	// longestSpell is how long any one trouble lasts at most.
	longestSpell = 6 * time.Minute
)

// author writes a random script.
type author struct {
	profile
	random *rand.Rand
	text   strings.Builder
	// pods counts the pods that it has named.
	pods int
}

// randomScript returns a cluster and its troubles, all of which end. The caller adds the last lines.
func randomScript(seed int) string {
	a := &author{profile: profileOf(seed), random: rand.New(rand.NewPCG(uint64(seed), 0))}
	a.writeCluster(seed)
	for at := a.upTo(time.Minute); at < a.scaled(troubleLasts); at += a.upTo(40 * time.Second) {
		a.line("%v %s", at, a.trouble())
	}
	return a.text.String()
}

func (a *author) writeCluster(seed int) {
	a.line("set seed=%d worst-latency=%s", seed, a.oneOf("20ms", "100ms", "300ms"))
	// Each profile comes with and without standbys in turn.
	if seed/len(profiles)%2 == 1 {
		a.line("set replicas=%s", a.oneOf("2", "3"))
	}
	a.line("nodes a,b,c 6")
	a.line("%s", strings.Join(a.setup, "\n"))
	a.line("pod web all tolerate=down:%v,maintenance:%v budget=web", a.scaled(time.Minute), a.scaled(20*time.Second))
	a.line("pod agent a-1..6,b-6 tolerate=down:forever,maintenance:forever pinned")
	for range 12 {
		a.line("%s", a.pod())
	}
	if seed%3 > 0 {
		// With a busy pod watch, no poll wakes a node that forgot to set its timer.
		a.line("churn")
	}
}

func (a *author) line(format string, args ...any) {
	fmt.Fprintf(&a.text, format+"\n", args...)
}

func (a *author) oneOf(choices ...string) string {
	return choices[a.random.IntN(len(choices))]
}

// upTo returns a scaled duration above 0, in whole milliseconds.
func (a *author) upTo(most time.Duration) time.Duration {
	return time.Duration(1+a.random.Int64N(a.scaled(most).Milliseconds())) * time.Millisecond
}

// lasting returns a line that is undone after a random time.
func (a *author) lasting(most time.Duration, words ...string) string {
	return fmt.Sprintf("%s for %v", strings.Join(words, " "), a.upTo(most))
}

func (a *author) node() string {
	return fmt.Sprint(a.oneOf("a", "b", "c"), "-", 1+a.random.IntN(6))
}

func (a *author) watch() string {
	return a.oneOf("nodes", "leases", "pods", "all")
}

func (a *author) requests() string {
	return a.oneOf("changes", "changes", "mark_unknown", "no_execute", "delete_pod,evict_pod",
		"read_node", "read_lease", "list_leases", "read_pause", "write_status,write_event")
}

// pod returns a line that adds a pod with random tolerations.
func (a *author) pod() string {
	const notTolerated = ""
	minute := a.scaled(time.Minute).String()
	lengths := []string{
		notTolerated, "forever", "0s", a.scaled(20 * time.Second).String(), minute, minute,
		a.scaled(5 * time.Minute).String(),
	}
	tolerations := []string{"other:forever"}
	for _, key := range []string{"not-ready", "unreachable", "maintenance"} {
		if length := a.oneOf(lengths...); length != notTolerated {
			tolerations = append(tolerations, key+":"+length)
		}
	}
	a.pods++
	list := strings.Join(tolerations, ",")
	return fmt.Sprintf("pod p%d %s tolerate=%s priority=%d", a.pods, a.node(), list, a.random.IntN(3))
}

// troubles has what can happen, each with how often it does.
var troubles = []struct {
	weight int
	line   func(*author) string
}{
	// Nodes.
	{10, func(a *author) string { return a.lasting(longestSpell, "kill", a.node()) }},
	{3, func(a *author) string {
		return a.lasting(4*time.Minute, "kill", a.node(), fmt.Sprint("status-after=", a.upTo(2*time.Minute)))
	}},
	{2, func(a *author) string {
		return a.lasting(longestSpell, "kill", a.oneOf("a-1..3", "b-1..4", "c", "a-3..5,b-3..5"))
	}},
	{1, func(a *author) string { return a.lasting(longestSpell, "kill", a.oneOf("a,b", "b,c,a-1..2", "all")) }},
	{4, func(a *author) string { return a.lasting(4*time.Minute, "report", a.node(), "not-ready") }},
	{1, func(a *author) string {
		return a.lasting(time.Minute, "report", a.node(), a.oneOf("memory-pressure", "network-unavailable"))
	}},
	{1, func(a *author) string { return a.lasting(time.Minute, "cordon", a.node()) }},
	{1, func(a *author) string {
		return a.lasting(longestSpell, "starve", a.node(), a.scaled(45*time.Second).String())
	}},
	{2, func(a *author) string { return a.lasting(90*time.Second, "delete", a.node()) }},
	{4, func(a *author) string {
		node := a.node()
		taint := a.oneOf("maintenance:NoExecute", "maintenance:NoExecute", "reserved:NoSchedule")
		return a.lasting(2*time.Minute, "taint", node, taint)
	}},

	// Pods.
	{8, (*author).pod},
	{2, func(a *author) string { return a.oneOf("terminate", "replace", "replace", "edit") + " web@" + a.node() }},
	{1, func(a *author) string { return "budget web " + a.oneOf("0", "1", "3") }},

	// The manager.
	{2, func(a *author) string { return a.lasting(3*time.Minute, "pause") }},
	{1, func(*author) string { return "resume" }},
	{2, func(a *author) string { return a.lasting(40*time.Second, "freeze") }},
	{3, func(a *author) string { return a.lasting(20*time.Second, a.oneOf("crash", "stop", "restart")) }},

	// The API server.
	{2, func(a *author) string { return a.lasting(80*time.Second, a.oneOf("outage", "outage", "etcd-full")) }},
	{3, func(a *author) string { return a.lasting(2*time.Minute, "stall", a.watch()) }},
	{1, func(a *author) string { return a.oneOf("wedge ", "expire ") + a.watch() }},
	{3, func(a *author) string {
		effect := a.oneOf("fail", "refuse", "shed", "lose-answer")
		return a.lasting(2*time.Minute, effect, a.requests(), a.oneOf("share=0.3", "share=1"))
	}},
	{2, func(a *author) string {
		return a.lasting(2*time.Minute, "hang", a.requests(), a.oneOf("share=0.5", "node=a", "node=b-1..3"))
	}},
	{1, func(a *author) string {
		return a.lasting(2*time.Minute, "slow", a.requests(), a.upTo(12*time.Second).String())
	}},
}

// trouble returns one line without its time.
func (a *author) trouble() string {
	var lots []func(*author) string
	for _, trouble := range troubles {
		for range trouble.weight {
			lots = append(lots, trouble.line)
		}
	}
	line := lots[a.random.IntN(len(lots))]
	return line(a)
}
