package kube

import (
	"net"
	"syscall"
)

// setLowWaterMark sets how many bytes make a socket readable. Without a high mark, Go's poller wakes
// for every packet even while nobody reads. Errors are ignored, because a failure only costs CPU.
func setLowWaterMark(conn net.Conn, bytes int) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes)
	})
}
