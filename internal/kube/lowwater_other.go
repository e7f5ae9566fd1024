//go:build !linux

package kube

import "net"

// setLowWaterMark does nothing on the systems where only the subcommands are run.
func setLowWaterMark(net.Conn, int) {}
