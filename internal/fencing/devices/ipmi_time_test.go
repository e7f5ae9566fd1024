package devices

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

func TestADarkIPMIBMCFailsInTimeAndCostsNoTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		device := newFolder(t).device("{ipmi: {address: 127.0.0.1, " + secretRef + "}}")
		device.driver.(*ipmi).dial = dialDarkness
		for range maxRefusals + 1 {
			began := time.Now()
			got := device.Ask(t.Context())
			expectError(t, got.Err, "no answer")
			if took := time.Since(began); got.State != power.Unknown || took != 9*time.Second {
				t.Errorf("got %s after %v", got.State, took)
			}
		}
	})
}

// darkConn times out as a socket does.
type darkConn struct{ net.Conn }

func (c darkConn) Read(buffer []byte) (int, error) {
	size, err := c.Conn.Read(buffer)
	return size, &net.OpError{Op: "read", Err: err}
}

func dialDarkness(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, server) }()
	return darkConn{client}, nil
}
