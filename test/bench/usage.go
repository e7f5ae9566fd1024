package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/prometheus/procfs"
)

const mebibyte = 1 << 20

// usage is what the kernel has charged a process so far.
type usage struct{ cpuSeconds, peakMiB float64 }

func (c *controller) usage() (usage, error) {
	proc, err := procfs.NewProc(c.PID())
	if err != nil {
		return usage{}, fmt.Errorf("%s has gone: %w:\n%s", c.subject, err, c.Tail(20))
	}
	stat, statErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	return usage{stat.CPUTime(), float64(status.VmHWM) / mebibyte}, errors.Join(statErr, statusErr)
}

func describeMachine() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, cpuErr := proc.CPUInfo()
	memory, memoryErr := proc.Meminfo()
	if err := errors.Join(cpuErr, memoryErr); err != nil {
		return "", err
	}
	if len(cpus) == 0 || memory.MemTotalBytes == nil {
		return "", errors.New("/proc names no processor or no memory")
	}
	return fmt.Sprintf("%d cores of %s, %d GiB, %s/%s, %s",
		runtime.NumCPU(), cpus[0].ModelName, *memory.MemTotalBytes>>30, runtime.GOOS, runtime.GOARCH, runtime.Version()), nil
}
