//go:build !linux

package daemon

import (
	"errors"
	"time"
)

// An agent's time is never 0.
var boot = time.Now().Add(-time.Second)

func sinceBoot() time.Duration { return time.Since(boot) }

// LockMemory needs Linux.
func LockMemory() error { return errors.ErrUnsupported }

// RaisePriority needs Linux.
func RaisePriority() error { return errors.ErrUnsupported }
