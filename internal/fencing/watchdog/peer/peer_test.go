package peer

import (
	"io"
	"net"
	"strings"
	"testing"
)

var longestName = strings.Repeat("n", 253)

// oneWard says yes to one key, of the node longestName, in the epoch "good".
type oneWard string

func (w oneWard) IsWard(key string) bool { return key == string(w) }

func (w oneWard) Asked(node, key, epoch string) bool {
	return node == longestName && w.IsWard(key) && epoch == "good"
}

func newIdentity(t *testing.T) Identity {
	t.Helper()
	identity, err := NewIdentity()
	if err != nil {
		t.Fatal(err)
	}
	return identity
}

func TestOnlyAWardGetsAnAnswer(t *testing.T) {
	ward, witness, stranger := newIdentity(t), newIdentity(t), newIdentity(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go witness.Serve(listener, oneWard(ward.Key))
	address := listener.Addr().String()

	// Neither garbage nor connections that say nothing keep the ward out.
	for i := range 2 * mostHandshakes {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if i > 0 {
			continue
		}
		_, _ = io.WriteString(conn, "good\ngood\n")
		if answer, _ := io.ReadAll(conn); len(answer) > 0 {
			t.Errorf("plain text was answered with %q", answer)
		}
	}

	for _, c := range []struct {
		name                string
		asker               Identity
		address, key, epoch string
		yes, fails          bool
	}{
		{"a ward", ward, address, witness.Key, "good", true, false},
		{"another epoch", ward, address, witness.Key, "old", false, false},
		{"an endless line", ward, address, witness.Key, strings.Repeat("x", 1000), false, true},
		{"a stranger", stranger, address, witness.Key, "good", false, true},
		{"a witness with another key", ward, address, stranger.Key, "good", false, true},
		{"a host name", ward, strings.Replace(address, "127.0.0.1", "localhost", 1), witness.Key, "good", false, true},
	} {
		link := c.asker.NewLink()
		yes, err := link.Ask(c.address, c.key, longestName, c.epoch)
		link.Close()
		if yes != c.yes || (err != nil) != c.fails {
			t.Errorf("%s: got %v and the error %v", c.name, yes, err)
		}
	}
}
