// Package process runs child processes that log to a file and die with their parent.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

const pollInterval = 20 * time.Millisecond

// Process is a child process. Its methods are safe for concurrent use, also after it has exited.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	done    chan struct{}
}

// Start runs cmd with both its outputs in a new file in logDir.
func Start(cmd *exec.Cmd, logDir string) (*Process, error) {
	log, err := os.CreateTemp(logDir, filepath.Base(cmd.Path)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // The child has its own descriptor.
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = childAttributes()
	p := &Process{cmd: cmd, logPath: log.Name(), done: make(chan struct{})}
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", cmd.Path, err)
	}
	return p, nil
}

// run starts the child, reports how that went, and waits for its exit.
// The kernel ties the parent-death signal to the thread that forked, so run keeps that thread meanwhile.
func (p *Process) run(started chan<- error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.done)
	err := p.cmd.Start()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // The outcome is read from ProcessState.
	}
}

// Name is the file name of the program.
func (p *Process) Name() string { return filepath.Base(p.cmd.Path) }

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// LogPath is the file that holds the output.
func (p *Process) LogPath() string { return p.logPath }

// Logs returns the output so far.
func (p *Process) Logs() string {
	data, err := os.ReadFile(p.logPath)
	if err != nil {
		return fmt.Sprintf("(no log: %v)", err)
	}
	return string(data)
}

// Tail returns the last lines of the output.
func (p *Process) Tail(count int) string {
	lines := strings.Split(strings.TrimSpace(p.Logs()), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

// WaitForLog returns once the output contains text, and fails if the process exits first.
func (p *Process) WaitForLog(ctx context.Context, text string) error {
	return p.WaitUntil(ctx, fmt.Sprintf("log %q", text), func() bool { return strings.Contains(p.Logs(), text) })
}

// WaitUntil polls until reached is true, and fails if the process exits first.
// The goal completes the sentence "the process did not ...".
func (p *Process) WaitUntil(ctx context.Context, goal string, reached func() bool) error {
	for {
		// The exit is noted first, so that what the process did just before it still counts.
		exited := p.Exited()
		if reached() {
			return nil
		}
		if exited {
			return fmt.Errorf("%s did not %s: %s:\n%s", p.Name(), goal, p.cmd.ProcessState, p.Tail(20))
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s did not %s: %w:\n%s", p.Name(), goal, ctx.Err(), p.Tail(20))
		case <-time.After(pollInterval):
		}
	}
}

// Done is closed when the process has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exited reports whether the process has exited.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Wait returns the exit code, which is -1 if a signal ended the process.
func (p *Process) Wait(ctx context.Context) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s is still running: %w", p.Name(), ctx.Err())
	}
}

// Terminate sends SIGTERM and waits for the exit code.
func (p *Process) Terminate(ctx context.Context) (int, error) {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return 0, err
	}
	return p.Wait(ctx)
}

// Kill ends the process at once, frozen or not, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // Our own child refuses only if it has exited already.
	<-p.done
}

// Freeze stops the process from running, as a starved or suspended machine would.
func (p *Process) Freeze() error { return p.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() error { return p.Signal(syscall.SIGCONT) }

// Signal sends a signal. It is no error if the process has exited.
func (p *Process) Signal(signal os.Signal) error {
	err := p.cmd.Process.Signal(signal)
	if err == nil || errors.Is(err, os.ErrProcessDone) {
		return nil
	}
	return fmt.Errorf("signalling %s: %w", p.Name(), err)
}
