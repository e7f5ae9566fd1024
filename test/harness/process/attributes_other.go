//go:build !linux

package process

import "syscall"

// Without a parent-death signal the child stays in our process group, where Ctrl-C reaches it.
func childAttributes() *syscall.SysProcAttr { return nil }
