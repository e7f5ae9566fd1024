package kube

import "syscall"

// wakeFrom sets how many bytes make the socket readable. Go's poller wakes for
// every packet otherwise, even with nobody reading. Failure only costs CPU.
func (r *pacedReader) wakeFrom(bytes int) {
	socket, ok := r.conn.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) })
	}
}
