// Package cli owns what an operator asks and tells the manager from a terminal. It has no code of
// its own: cmd/node-lifecycle-manager reads the flags, and calls one of the packages below.
//
// No command talks to the manager. Each goes to the API server, with the rights of whoever runs it,
// and reads or writes the ConfigMaps that internal/api/records defines.
//
// These packages are the commands:
//
//   - status reads what the leader sees and has done, for the status and history commands.
//   - pause starts and ends pauses.
//   - simulate runs the real decisions on a snapshot of the cluster.
//   - tune recommends a grace period from the measured gaps between heartbeats.
//   - check finds what would keep the manager from working. The manager also runs it, for its log.
//
// These serve more than one command:
//
//   - impact finds the workloads and Services that troubled nodes affect.
//   - timeline prints a history, real or simulated.
//   - output prints an answer as tables, JSON or YAML.
package cli
