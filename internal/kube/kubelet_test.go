package kube

import (
	"crypto/tls"
	"net"
	"net/netip"
	"testing"
)

// serveOnce has a loopback port treat its first connection as the test wants.
func serveOnce(t *testing.T, treat func(net.Conn)) netip.AddrPort {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			treat(conn)
			conn.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort()
}

func TestAKubeletWithoutACertificateStillAnswers(t *testing.T) {
	address := serveOnce(t, func(conn net.Conn) { _ = tls.Server(conn, &tls.Config{}).Handshake() })
	if !KubeletAnswers(t.Context(), address) {
		t.Error("a TLS alert does not count as an answer")
	}
}

func TestAnAcceptedConnectionIsNoAnswer(t *testing.T) {
	if KubeletAnswers(t.Context(), serveOnce(t, func(net.Conn) {})) {
		t.Error("a connection on which nothing was sent counts as an answer")
	}
}
