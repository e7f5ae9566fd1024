package kube

import (
	"bufio"
	"context"
	"net"
	"time"

	"k8s.io/client-go/rest"
)

const (
	// batchPeriod is the most that batching adds to a node's deadline.
	batchPeriod = 50 * time.Millisecond
	batchSize   = 64 << 10
)

// Batched returns a configuration for the Lease watch, whose connection is read
// at most once a batchPeriod unless there is a backlog. Waking the process for
// each heartbeat costs several times as much CPU as handling it.
func Batched(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: RequestTimeout}).DialContext
	}
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &batchedConn{Conn: conn, batch: bufio.NewReaderSize(&pacedReader{conn: conn}, batchSize)}, nil
	}
	return config
}

type batchedConn struct {
	net.Conn
	batch *bufio.Reader
}

func (c *batchedConn) Read(p []byte) (int, error) { return c.batch.Read(p) }

type pacedReader struct {
	conn net.Conn
	next time.Time
}

func (r *pacedReader) Read(p []byte) (int, error) {
	if wait := time.Until(r.next); wait > 0 {
		r.wakeFrom(batchSize)
		time.Sleep(wait)
		r.wakeFrom(1)
	}
	n, err := r.conn.Read(p)
	if n < batchSize/4 {
		r.next = time.Now().Add(batchPeriod)
	}
	return n, err
}
