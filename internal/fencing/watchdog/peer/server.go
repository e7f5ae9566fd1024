package peer

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

const (
	// mostHandshakes bounds the memory that strangers can take.
	mostHandshakes = 32
	// longestIdle ends the connection of a ward that has stopped asking.
	longestIdle = time.Minute
)

// Witness is what a Server asks. Its methods are called on many goroutines.
type Witness interface {
	IsWard(key string) bool
	Asked(node, key, epoch string) bool
}

// server has the open connections.
type server struct {
	witness Witness
	config  *tls.Config

	mu sync.Mutex
	// handshaking has the oldest first, and byKey the one connection of each ward.
	handshaking []net.Conn
	byKey       map[string]net.Conn
}

// Serve answers wards until the listener is closed. Anybody else gets nothing.
func (id Identity) Serve(listener net.Listener, witness Witness) {
	s := &server{witness: witness, config: id.config(witness.IsWard), byKey: map[string]net.Conn{}}
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// We may be out of file descriptors for a moment.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		s.admit(conn)
		go s.serve(conn)
	}
}

// admit makes room by dropping the oldest handshake, so that idle strangers cannot keep a ward out.
func (s *server) admit(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.handshaking) == mostHandshakes {
		s.handshaking[0].Close()
		s.handshaking = slices.Delete(s.handshaking, 0, 1)
	}
	s.handshaking = append(s.handshaking, conn)
}

// settle ends a connection's handshake, and makes it that of a key unless that is "".
func (s *server) settle(conn net.Conn, key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handshaking = slices.DeleteFunc(s.handshaking, func(other net.Conn) bool { return other == conn })
	if earlier := s.byKey[key]; earlier != nil {
		earlier.Close()
	}
	if key != "" {
		s.byKey[key] = conn
	}
}

func (s *server) forget(conn net.Conn, key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[key] == conn {
		delete(s.byKey, key)
	}
}

func (s *server) serve(raw net.Conn) {
	defer raw.Close()
	conn := tls.Server(raw, s.config)
	err := errors.Join(conn.SetDeadline(time.Now().Add(watchdog.AskTimeout)), conn.Handshake())
	if err != nil {
		s.settle(raw, "")
		return
	}
	key := keyOf(conn.ConnectionState())
	s.settle(raw, key)
	defer s.forget(raw, key)

	requests := bufio.NewReaderSize(conn, longestRequest)
	for conn.SetDeadline(time.Now().Add(longestIdle)) == nil {
		line, err := requests.ReadSlice('\n')
		if err != nil {
			return
		}
		node, epoch, _ := strings.Cut(string(line[:len(line)-1]), " ")
		answer := []byte{no}
		if s.witness.Asked(node, key, epoch) {
			answer[0] = yes
		}
		if _, err := conn.Write(answer); err != nil {
			return
		}
	}
}
