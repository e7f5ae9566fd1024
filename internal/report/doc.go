// Package report has no code. The packages below it own all that the manager tells people.
//
//   - journal is the one stream of transitions. It also makes the log lines and the Kubernetes events.
//   - history keeps the transitions that matter after an incident, in a ConfigMap.
//   - metrics counts the transitions, and publishes the engine's gauges.
//   - plain makes text from the cluster safe to show.
//   - table lays out the tables that the commands print.
//
// To report something new, define a Kind in journal/kinds.go, and emit a Transition of it where it happens.
package report
