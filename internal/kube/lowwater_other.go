//go:build !linux

package kube

// wakeFrom is left out where only the subcommands are run.
func (*pacedReader) wakeFrom(int) {}
