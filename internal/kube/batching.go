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
	// backlogSize is the size of a read from which more is probably waiting.
	backlogSize = batchSize / 4
)

// Batched returns a configuration for the Lease watch, whose connection is read
// at most once a batchPeriod unless there is a backlog. Waking the process for
// each heartbeat costs several times as much CPU as handling the heartbeat.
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

// batchedConn serves the many small reads of TLS from one large read of the socket.
type batchedConn struct {
	net.Conn
	batch *bufio.Reader
}

// Read implements net.Conn.
func (c *batchedConn) Read(p []byte) (int, error) { return c.batch.Read(p) }

// pacedReader lets data collect in the socket between two reads.
type pacedReader struct {
	conn     net.Conn
	nextRead time.Time
}

// Read implements io.Reader.
func (r *pacedReader) Read(p []byte) (int, error) {
	pause := time.Until(r.nextRead)
	if pause > 0 {
		setLowWaterMark(r.conn, batchSize)
		time.Sleep(pause)
		setLowWaterMark(r.conn, 1)
	}
	n, err := r.conn.Read(p)
	if n < backlogSize {
		r.nextRead = time.Now().Add(batchPeriod)
	}
	return n, err
}
