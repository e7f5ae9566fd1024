package devices

import (
	"os/exec"
	"runtime"
	"syscall"
)

// runAsGroup ends an agent together with its helpers, such as ipmitool, and the agent with us if we are killed.
func runAsGroup(command *exec.Cmd) error {
	// The kernel ties that signal to the thread that forked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command.Run()
}
