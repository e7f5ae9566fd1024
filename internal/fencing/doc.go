// Package fencing is a second controller, beside the node lifecycle controller. It finds out whether
// a silent node's machine is off, and may switch it off. It gives the core one thing, a plan.Proof:
// "this node is proved off, until then". The core then releases the node: it adds the
// out-of-service taint, and deletes the pods by force. Whatever else it needs done to a node's
// taints or pods, it asks of the core as plan.Errands.
//
// The engine calls Controller.Reconcile whenever it plans a node, and machine.reconcile then takes
// these steps in order. Like the engine, the package does no I/O: it hands out jobs, which use a Backend.
//
//  1. identity.go: do the node's devices control this machine? Only a UUID or a drill (drill.go) says so.
//  2. proof.go: is the machine off? Its devices can show that (proof_devices.go), an operator
//     can confirm it (proof_operator.go), or its watchdog has reset it (watchdog_proof.go).
//  3. poweroff.go: should a machine that is still on be switched off? safeguards.go has each reason not to.
//  4. release.go: give the core its proof, and take the taint off once the node is empty and back.
//  5. repair.go: drain a broken node, and reboot, remediate or delete it until it is healthy.
//  6. asking.go: ask the devices again, as often as the steps above need.
//
// Where new things go:
//
//   - A kind of proof is a file, a line in proofSources and a records.ProofSource. It runs only for the nodes that
//     Controller.concerns admits. If it needs I/O, add that to Backend, which live and fencingsim implement.
//   - A reason not to switch off is a function, and a line in one of the lists in safeguards.go.
//   - A step of a repair is a file and a line in repairSteps.
//   - A kind of device belongs to package devices.
//
// What the next leader must know is in one ConfigMap (store.go). Operators' orders come in another (orders.go).
package fencing
