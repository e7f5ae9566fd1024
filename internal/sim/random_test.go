package sim_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// profile is one kind of cluster for the random scripts.
type profile struct {
	name, setup string
	// fast shortens every time in the script tenfold.
	fast bool
}

var profiles = []profile{
	{name: "default"},
	{name: "mass-silence", setup: "set mass-silence-threshold=0.6 mass-silence-hold=4m"},
	{name: "budget-wait", setup: "set disruption-budget-wait=90s pod-eviction-timeout=1m"},
	{name: "degraded-evict", setup: "set degraded-node-action=evict degraded-node-window=8m\nstarve a-6,b-6 45s for 15m\npod job a-6,b-6 count=6 tolerate=down:10m"},
	{name: "short-grace", setup: "set node-monitor-grace-period=4s renewal-interval=1s node-eviction-rate=1", fast: true},
	{name: "no-taint-eviction", setup: "set taint-eviction=false"},
	{name: "excluded", setup: "nodes c,d 2 excluded\npod web d tolerate=down:20s"},
	{name: "small-budget", setup: "set kube-api-qps=8 kube-api-burst=10 large-cluster-size-threshold=5 secondary-node-eviction-rate=0.03"},
}

// troubleLasts is how long a random script goes on making trouble, and longestSpell how long any of it lasts.
const (
	troubleLasts = 20 * time.Minute
	longestSpell = 6 * time.Minute
)

// author writes a random script. The golden timelines depend on each draw that it makes.
type author struct {
	profile
	random *rand.Rand
	text   strings.Builder
	pods   int
}

// randomScript returns a cluster and its troubles, all of which end; the caller adds the last lines.
// Each profile comes with and without standbys in turn.
func randomScript(seed int) (profile, string) {
	a := &author{profile: profiles[seed%len(profiles)], random: rand.New(rand.NewPCG(uint64(seed), 0))}
	a.line("set seed=%d worst-latency=%s", seed, a.oneOf("20ms", "100ms", "300ms"))
	if seed/len(profiles)%2 == 1 {
		a.line("set replicas=%s", a.oneOf("2", "3"))
	}
	a.line("nodes a,b,c 6")
	a.line("%s", a.setup)
	a.line("pod web all tolerate=down:%v,maintenance:%v budget=web", a.scaled(time.Minute), a.scaled(20*time.Second))
	a.line("pod agent a-1..6,b-6 tolerate=down:forever,maintenance:forever pinned")
	for range 12 {
		a.line("%s", a.pod())
	}
	if seed%3 > 0 {
		// A busy pod watch, so that no poll wakes a node that forgot to set its timer.
		a.line("churn")
	}
	for at := a.upTo(time.Minute); at < a.scaled(troubleLasts); at += a.upTo(40 * time.Second) {
		a.line("%v %s", at, a.move())
	}
	return a.profile, a.text.String()
}

func (p profile) scaled(d time.Duration) time.Duration {
	if p.fast {
		return d / 10
	}
	return d
}

func (a *author) line(format string, args ...any) { fmt.Fprintf(&a.text, format+"\n", args...) }

func (a *author) oneOf(choices ...string) string { return choices[a.random.IntN(len(choices))] }

func (a *author) upTo(most time.Duration) time.Duration {
	return time.Duration(1+a.random.Int64N(a.scaled(most).Milliseconds())) * time.Millisecond
}

func (a *author) node() string { return fmt.Sprint(a.oneOf("a", "b", "c"), "-", 1+a.random.IntN(6)) }

func (a *author) pod() string {
	tolerations := []string{"other:forever"}
	for _, key := range []string{"not-ready", "unreachable", "maintenance"} {
		switch choice := a.random.IntN(7); choice {
		case 0:
		case 1:
			tolerations = append(tolerations, key+":forever")
		default:
			tolerations = append(tolerations, fmt.Sprintf("%s:%v", key, a.scaled([]time.Duration{0, 20, 60, 60, 300}[choice-2]*time.Second)))
		}
	}
	a.pods++
	return fmt.Sprintf("pod p%d %s tolerate=%s priority=%d", a.pods, a.node(), strings.Join(tolerations, ","), a.random.IntN(3))
}

// move returns one line without its time.
func (a *author) move() string {
	lasting := func(most time.Duration, words ...string) string {
		return fmt.Sprintf("%s for %v", strings.Join(words, " "), a.upTo(most))
	}
	requests := func() string {
		return a.oneOf("changes", "changes", "mark_unknown", "no_execute", "delete_pod,evict_pod", "read_node", "read_lease", "list_leases", "read_pause", "write_status,write_event")
	}
	watch := func() string { return a.oneOf("nodes", "leases", "pods", "all") }
	moves := []struct {
		weight int
		line   func() string
	}{
		{10, func() string { return lasting(longestSpell, "kill", a.node()) }},
		{3, func() string {
			return lasting(4*time.Minute, "kill", a.node(), fmt.Sprint("status-after=", a.upTo(2*time.Minute)))
		}},
		{2, func() string { return lasting(longestSpell, "kill", a.oneOf("a-1..3", "b-1..4", "c", "a-3..5,b-3..5")) }},
		{1, func() string { return lasting(longestSpell, "kill", a.oneOf("a,b", "b,c,a-1..2", "all")) }},
		{4, func() string { return lasting(4*time.Minute, "report", a.node(), "not-ready") }},
		{1, func() string {
			return lasting(time.Minute, "report", a.node(), a.oneOf("memory-pressure", "network-unavailable"))
		}},
		{1, func() string { return lasting(time.Minute, "cordon", a.node()) }},
		{1, func() string { return lasting(longestSpell, "starve", a.node(), a.scaled(45*time.Second).String()) }},
		{2, func() string { return lasting(90*time.Second, "delete", a.node()) }},
		{4, func() string {
			return lasting(2*time.Minute, "taint", a.node(), a.oneOf("maintenance:NoExecute", "maintenance:NoExecute", "reserved:NoSchedule"))
		}},
		{8, a.pod},
		{2, func() string { return a.oneOf("terminate", "replace", "replace", "edit") + " web@" + a.node() }},
		{1, func() string { return "budget web " + a.oneOf("0", "1", "3") }},
		{2, func() string { return lasting(3*time.Minute, "pause") }},
		{1, func() string { return "resume" }},
		{2, func() string { return lasting(40*time.Second, "freeze") }},
		{3, func() string { return lasting(20*time.Second, a.oneOf("crash", "stop", "restart")) }},
		{2, func() string { return lasting(80*time.Second, a.oneOf("outage", "outage", "etcd-full")) }},
		{3, func() string { return lasting(2*time.Minute, "stall", watch()) }},
		{1, func() string { return a.oneOf("wedge ", "expire ") + watch() }},
		{3, func() string {
			return lasting(2*time.Minute, a.oneOf("fail", "refuse", "shed", "lose-answer"), requests(), a.oneOf("share=0.3", "share=1"))
		}},
		{2, func() string {
			return lasting(2*time.Minute, "hang", requests(), a.oneOf("share=0.5", "node=a", "node=b-1..3"))
		}},
		{1, func() string { return lasting(2*time.Minute, "slow", requests(), a.upTo(12*time.Second).String()) }},
	}
	total := 0
	for _, move := range moves {
		total += move.weight
	}
	for i, choice := 0, a.random.IntN(total); ; i++ {
		if choice -= moves[i].weight; choice < 0 {
			return moves[i].line()
		}
	}
}
