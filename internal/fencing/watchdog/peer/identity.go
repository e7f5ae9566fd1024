// Package peer carries the requests between an agent and its witnesses, over mutual TLS.
//
// No authority is involved. Each process makes a key, and publishes it in its record. A request is a line
// with the node's name, a space and the epoch, and the answer is one byte.
package peer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
)

const (
	yes, no = 'y', 'n'
	// longestRequest has room for the longest name of a node, a space, an epoch and the newline.
	longestRequest = 253 + 64
)

var errStranger = errors.New("the peer's key is not the one in its record")

// Identity is the key pair of this process. It is never written to disk.
type Identity struct {
	// Key is the public key, as the record has it.
	Key         string
	certificate tls.Certificate
}

// NewIdentity makes a key pair.
func NewIdentity() (Identity, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Identity{}, err
	}
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	identity := Identity{Key: encodeKey(public)}
	identity.certificate = tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: private}
	return identity, err
}

func encodeKey(key ed25519.PublicKey) string { return base64.RawURLEncoding.EncodeToString(key) }

// keyOf returns the key of the other end; "" if it has none of our kind.
func keyOf(state tls.ConnectionState) string {
	if len(state.PeerCertificates) == 0 {
		return ""
	}
	key, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	return encodeKey(key)
}

// config serves both ends. The handshake proves that the other end has its key, and accepts judges that key.
func (id Identity) config(accepts func(key string) bool) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{id.certificate},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		// This only skips the search for an authority.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if key := keyOf(state); key == "" || !accepts(key) {
				return errStranger
			}
			return nil
		},
	}
}
