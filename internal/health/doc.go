// Package health owns every judgement of how nodes are doing. Its packages read the cache and are handed the
// time. They do no I/O, and they decide nothing about taints or pods: that is the job of package plan.
//
// Each package answers one question:
//
//   - reachability: could we have received a heartbeat? It also keeps the clock that the others measure with,
//     which stands still while the answer is no.
//   - liveness: for how long has this node been silent, and is its grace period over?
//   - zones: how much of this node's zone is unhealthy, and so how fast may its nodes lose their pods?
//   - degraded: does this node fail so often that it is of little use, although it always returns in time?
//   - conditions: has a node condition that a policy names lasted long enough to act on?
//   - gaps: how long are the gaps between this node's Lease renewals?
//   - builtin: do the controllers that we replace run too, and which of our settings would they defeat?
//
// Read reachability first and liveness second. The others can be read in any order.
package health
