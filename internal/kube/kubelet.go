package kube

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"time"
)

// handshakeTimeout is how long a kubelet gets to answer.
const handshakeTimeout = 2 * time.Second

// KubeletAnswers reports whether a kubelet takes part in a TLS handshake. That a connection is
// accepted says nothing, because the kernel of a frozen kubelet accepts too. Nothing is sent
// through the connection, so the certificate, which is often self-signed, needs no verifying.
func KubeletAnswers(ctx context.Context, address netip.AddrPort) bool {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return false
	}
	defer conn.Close()
	peer := &heardConn{Conn: conn}
	_ = tls.Client(peer, &tls.Config{InsecureSkipVerify: true}).HandshakeContext(ctx)
	// However the handshake ends, only a running process sends bytes. A kubelet
	// that has no serving certificate yet, for example, sends a TLS alert.
	return peer.heard
}

// heardConn notes whether the other side has sent anything.
type heardConn struct {
	net.Conn
	heard bool
}

func (c *heardConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard = true
	}
	return n, err
}
