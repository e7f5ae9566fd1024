//go:build !linux

package devices

import "os/exec"

// runAsGroup ends only the agent itself where only the subcommands are run.
func runAsGroup(command *exec.Cmd) error { return command.Run() }
