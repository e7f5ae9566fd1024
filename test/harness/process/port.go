package process

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// The range lies below the ephemeral ports, so that no outgoing connection takes the port of a
// server while it restarts.
const (
	firstPort = 12000
	portCount = 20000
)

var portsHandedOut sync.Map

// FreePort returns an unused loopback port, and never the same one twice.
func FreePort() (int, error) {
	for range 1000 {
		port := firstPort + rand.IntN(portCount)
		_, handedOut := portsHandedOut.LoadOrStore(port, true)
		if handedOut {
			continue
		}
		listener, err := net.Listen("tcp", Loopback(port))
		if err != nil {
			continue // Another program has it.
		}
		return port, listener.Close()
	}
	return 0, errors.New("no free port on 127.0.0.1")
}

// Loopback returns the address of a port on the loopback interface.
func Loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
