package daemon

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// sinceBoot goes on while the machine is suspended, so a permit cannot be slept through.
func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Every kernel that runs Go has this clock.
	return time.Duration(now.Nano())
}

// LockMemory keeps the process from ever waiting for the disk, however short of memory the machine is.
func LockMemory() error {
	// Go reserves far more than it uses, so pages are locked only once they are touched.
	if err := unix.Mlockall(unix.MCL_CURRENT | unix.MCL_FUTURE | unix.MCL_ONFAULT); err != nil {
		return fmt.Errorf("locking memory, which needs CAP_IPC_LOCK: %w", err)
	}
	// Code that first runs in an emergency must be in memory too.
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		isFile := strings.Contains(line, " /")
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err != nil || !isFile {
			continue
		}
		if _, _, errno := unix.Syscall(unix.SYS_MLOCK, start, end-start, 0); errno != 0 {
			return fmt.Errorf("locking the program into memory: %w", errno)
		}
	}
	return nil
}

// RaisePriority puts the process ahead of others for the CPU, and keeps it from the OOM killer.
// A real-time priority would let one spinning thread of Go's runtime starve another.
func RaisePriority() error {
	const highest = -20
	oomErr := os.WriteFile("/proc/self/oom_score_adj", []byte("-1000"), 0)
	// Each thread has a priority of its own, and new ones inherit it.
	threads, err := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if failure := unix.Setpriority(unix.PRIO_PROCESS, id, highest); failure != nil {
			err = fmt.Errorf("raising the priority, which needs CAP_SYS_NICE: %w", failure)
		}
	}
	return errors.Join(oomErr, err)
}
