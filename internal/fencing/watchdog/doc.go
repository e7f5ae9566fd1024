// Package watchdog is failover with no BMC. A hardware watchdog resets its machine unless it is fed.
// A node may feed it only while it holds a permit, and we can stop the permits. So time alone is proof.
//
// L is the policy's resetAfter, and T the device's timeout. No timestamp crosses machines.
//
//  1. Each node's agent has a Record, which is a Lease. Every write has a resourceVersion precondition.
//  2. The manager assigns each agent four witnesses, or two in a small cluster. They are other agents.
//  3. About once a second the agent asks them. A yes from half of them is a permit, and so is a renewal
//     of its unrevoked record. A permit lasts L from when the request was sent.
//  4. The agent checks for a permit before each thing that feeds the device.
//  5. The manager revokes an armed record. A witness that sees this stops saying yes to that epoch, and
//     then acknowledges how long ago it last did.
//  6. Proof needs acknowledgements from more than half of the witnesses, which leaves too few for a
//     permit, and ResetBound since the latest yes or renewal.
//  7. A witness keeps nothing on disk. It says no until its watch has shown its own registration, and
//     it counts its first sight of an epoch as a yes.
//  8. The record says armed only once the device runs, and says disarmed before the device is stopped.
//  9. Proof is of one boot: any heartbeat that could be the next boot's makes it void.
//
// This package has the record and the timings. Packages agent and manager have the two sides as state
// machines that are handed the time and do no I/O. Package daemon runs an agent on a real machine, with
// packages device, peer and leases. Package watchdogsim runs agents on a virtual clock. The fencing
// controller's part is in its files named watchdog*.go.
package watchdog
