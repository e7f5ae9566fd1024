package main

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/prometheus/procfs"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// usage is what the kernel had charged a process at one time.
type usage struct {
	at         time.Time
	cpuSeconds float64
	peakMiB    float64
}

func usageOf(p *process.Process) (usage, error) {
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		return usage{}, fmt.Errorf("%s has gone: %w:\n%s", p.Name(), err, p.Tail(20))
	}
	stat, err := proc.Stat()
	if err != nil {
		return usage{}, err
	}
	status, err := proc.NewStatus()
	if err != nil {
		return usage{}, err
	}
	return usage{at: time.Now(), cpuSeconds: stat.CPUTime(), peakMiB: float64(status.VmHWM) / mebibyte}, nil
}

// cpuSince returns the seconds of CPU for each minute since an earlier reading.
func (u usage) cpuSince(earlier usage) float64 {
	return (u.cpuSeconds - earlier.cpuSeconds) / u.at.Sub(earlier.at).Minutes()
}

func describeMachine() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	memory, err := proc.Meminfo()
	if err != nil {
		return "", err
	}
	if len(cpus) == 0 || memory.MemTotalBytes == nil {
		return "", errors.New("/proc names no processor or no memory")
	}
	memoryGiB := *memory.MemTotalBytes / gibibyte
	hardware := fmt.Sprintf("%d cores of %s, %d GiB", runtime.NumCPU(), cpus[0].ModelName, memoryGiB)
	return fmt.Sprintf("%s, %s/%s, %s", hardware, runtime.GOOS, runtime.GOARCH, runtime.Version()), nil
}
