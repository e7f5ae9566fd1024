package device

import (
	"bufio"
	"errors"
	"io"
	"net"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// standIn is a test's model of a watchdog, behind a Unix socket. It is never Hardware.
//
// Each operation is a line, and is answered with the line "ok" or with an error. A connection that ends
// without "close" is a process that has died.
type standIn struct {
	socket  string
	conn    net.Conn
	answers *bufio.Reader
}

func (*standIn) Inspect() watchdog.Device { return watchdog.Device{Driver: "stand-in"} }

func (s *standIn) Open() error {
	conn, err := net.Dial("unix", s.socket)
	if err != nil {
		return err
	}
	s.conn, s.answers = conn, bufio.NewReader(conn)
	if err := s.do("open"); err != nil {
		return errors.Join(err, conn.Close())
	}
	return nil
}

func (s *standIn) SetTimeout() (time.Duration, error) {
	return watchdog.ShortestTimeout, s.do("timeout " + watchdog.ShortestTimeout.String())
}

func (s *standIn) Feed() error { return s.do("feed") }

func (s *standIn) Close() error { return errors.Join(s.do("close"), s.conn.Close()) }

func (s *standIn) do(operation string) error {
	if _, err := io.WriteString(s.conn, operation+"\n"); err != nil {
		return err
	}
	answer, err := s.answers.ReadString('\n')
	if err != nil || answer == "ok\n" {
		return err
	}
	return errors.New(strings.TrimSpace(answer))
}
