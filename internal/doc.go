// Package internal has no code. This page is the tour of what lies below it.
//
// Data flows one way: watch, decide, write. One goroutine decides. It is handed the time and does no
// I/O, so the simulator can run the very same code on a virtual clock.
//
//	API server ─▶ kube ─▶ cache ─▶ health ─▶ plan ─▶ engine ─▶ kube/writer ─▶ API server
//	                                  │        ▲        │
//	                                  ▼        │        └─▶ report: logs, events, metrics, history
//	                                fencing ───┘ "proved off, until then"
//
// # From a heartbeat to a deletion
//
//  1. A kubelet renews its Lease. A watch in package kube trims the object, and engine/loop hands it to the engine.
//  2. Package cache keeps the newest copy of each Node and Lease, and package policy says which settings apply.
//  3. health/liveness notes the heartbeat. A healthy node costs nothing more.
//  4. No heartbeat follows, so the node becomes late, and then its grace period ends. Only time in which we could
//     have heard it counts, and health/reachability keeps that clock.
//  5. The engine reconciles the node (engine/reconcile.go): it brings its health up to date, and calls plan.Make.
//  6. The rules in package plan say what the node needs now: Ready=Unknown, then the NoExecute taint at its zone's
//     rate (health/zones), Ready=False on its pods, and the deletion of each pod whose toleration has run out.
//     A hold (plan/hold), such as a pause, makes a rule wait.
//  7. The engine builds a request only when it can be sent (engine/dispatch.go), so no decision goes stale in a
//     queue. A live read comes before each write that could cost a pod.
//  8. kube/writer sends the request, guarded by the object's UID and version, and by our leadership.
//  9. The result has the node reconciled again. No step remembers how far it got, so a new leader goes on from
//     what the API server holds.
//
// # From a power-off to a release
//
// Fencing is a second controller, which the engine consults in step 5 (engine/fencer.go). It asks a silent node's
// fence devices, and may switch the machine off. All that the rules learn from it is a plan.Proof. With that, they
// add the out-of-service taint and delete the pods by force (plan/release.go). It can also ask them for a read, a
// taint or a drain (plan/errands.go). Its other I/O is in fencing/live, and fencing/doc.go has the rest.
//
// # The other folders
//
//   - api: what is stored in a cluster, which is the policy resource and our ConfigMaps.
//   - cli: the commands for operators, such as status and simulate.
//   - server: the HTTPS port, with its probes and metrics, and our own credentials.
//   - sim: a model cluster on a virtual clock, which plays the text scenarios and answers simulate.
//
// pkg/nodelifecycle connects all this to a real cluster, and cmd/node-lifecycle-manager adds the command line.
package internal
