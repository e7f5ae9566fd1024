//go:build !linux

package cluster

// wakeFrom is left out where only the subcommands are run.
func (*pacedReader) wakeFrom(int) {}
