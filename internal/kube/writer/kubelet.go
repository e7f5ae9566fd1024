package writer

import (
	"context"
	"crypto/tls"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube/action"
)

// handshakeTimeout is how long a kubelet gets to answer.
const handshakeTimeout = 2 * time.Second

// shakeHands asks a kubelet for a second opinion. A frozen kubelet's kernel still accepts
// a connection, so only a TLS handshake is an answer. Nothing is sent through it, which
// is why the certificate, often self-signed, needs no verifying.
func (*Writer) shakeHands(ctx context.Context, r *action.Result) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}
	if conn, err := dialer.DialContext(ctx, "tcp", r.Node.Kubelet.String()); err == nil {
		r.KubeletAnswers = true
		_ = conn.Close()
	}
	return nil
}
