package peer

import (
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// Link is the connection to one witness. It is not safe for concurrent use.
type Link struct {
	identity Identity
	conn     net.Conn
	// address and key are those of the other end of conn.
	address, key string
}

// NewLink returns a Link that dials when it is first asked.
func (id Identity) NewLink() *Link { return &Link{identity: id} }

// Ask asks the witness at an address for a yes to a node's epoch, and returns within watchdog.AskTimeout. After any
// failure the connection is dropped, so that a late answer can never be taken for that of the next request.
func (l *Link) Ask(address, key, node, epoch string) (bool, error) {
	deadline := time.Now().Add(watchdog.AskTimeout)
	if l.conn == nil || address != l.address || key != l.key {
		l.Close()
		if err := l.dial(address, key, deadline); err != nil {
			return false, err
		}
	}
	answer, err := l.exchange(node+" "+epoch, deadline)
	if err != nil {
		l.Close()
	}
	return answer == yes, err
}

func (l *Link) dial(address, key string, deadline time.Time) error {
	// A host name is refused, because looking one up may read the disk.
	if _, err := netip.ParseAddrPort(address); err != nil {
		return err
	}
	config := l.identity.config(func(offered string) bool { return offered == key })
	conn, err := tls.DialWithDialer(&net.Dialer{Deadline: deadline, KeepAlive: -1}, "tcp", address, config)
	if err != nil {
		return err
	}
	l.conn, l.address, l.key = conn, address, key
	return nil
}

func (l *Link) exchange(request string, deadline time.Time) (byte, error) {
	if err := l.conn.SetDeadline(deadline); err != nil {
		return no, err
	}
	if _, err := io.WriteString(l.conn, request+"\n"); err != nil {
		return no, err
	}
	var answer [1]byte
	if _, err := io.ReadFull(l.conn, answer[:]); err != nil {
		return no, err
	}
	return answer[0], nil
}

// Close drops the connection, if there is one. It sends no TLS alert, which could block.
func (l *Link) Close() {
	if conn, open := l.conn.(*tls.Conn); open {
		conn.NetConn().Close()
	}
	l.conn = nil
}
