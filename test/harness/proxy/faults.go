package proxy

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// fault applies to the requests that it matches, until ended is closed.
type fault struct {
	match Match
	ended chan struct{}
	// intercept runs before a request is forwarded. A stall has none.
	intercept interceptor
	// stalls is true of a fault that keeps back the events of a watch.
	stalls bool
}

// interceptor reports whether a request may go on to the API server. ended is closed when its fault ends.
type interceptor func(w http.ResponseWriter, r *http.Request, ended <-chan struct{}) (forward bool)

// Refuse answers matching requests with an HTTP status. Watches that are open stay open.
func (p *Proxy) Refuse(match Match, status int) (end func()) {
	return p.intercept(match, func(w http.ResponseWriter, _ *http.Request, _ <-chan struct{}) bool {
		writeRefusal(w, status)
		return false
	})
}

// writeRefusal answers as an API server would.
func writeRefusal(w http.ResponseWriter, status int) {
	refusal := apierrors.NewGenericServerResponse(status, "", schema.GroupResource{}, "", "", 0, false).ErrStatus
	refusal.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	refusal.Message = "refused by the fault proxy"
	if status == http.StatusTooManyRequests {
		// client-go takes the delay from a Status if there is one, so an API server puts it there too.
		refusal.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(refusal) // Fails only if the client has gone.
}

// Drop aborts matching requests without an answer.
func (p *Proxy) Drop(match Match) (end func()) {
	return p.intercept(match, func(http.ResponseWriter, *http.Request, <-chan struct{}) bool {
		panic(http.ErrAbortHandler)
	})
}

// Delay keeps each matching request for a while before it is forwarded. Ending it lets all go on.
func (p *Proxy) Delay(match Match, delay time.Duration) (end func()) {
	return p.intercept(match, func(_ http.ResponseWriter, r *http.Request, ended <-chan struct{}) bool {
		select {
		case <-time.After(delay):
			return true
		case <-ended:
			return true
		case <-r.Context().Done():
			return false
		}
	})
}

// Hold keeps matching requests until it is ended or their client gives up.
func (p *Proxy) Hold(match Match) (end func()) { return p.Delay(match, 24*time.Hour) }

// Hang is Hold, but what it kept is dropped when it ends, and so never lands.
func (p *Proxy) Hang(match Match) (end func()) {
	return p.intercept(match, func(_ http.ResponseWriter, r *http.Request, ended <-chan struct{}) bool {
		select {
		case <-ended:
		case <-r.Context().Done():
		}
		panic(http.ErrAbortHandler)
	})
}

// Stall keeps matching watches open but silent, both those open now and those opened later. When it
// ends they deliver what they kept back.
func (p *Proxy) Stall(match Match) (end func()) {
	return p.begin(&fault{match: match, stalls: true})
}

// Outage cuts all watches and drops all requests, as if the network were down.
func (p *Proxy) Outage() (end func()) {
	end = p.Drop(Everything)
	p.CutConnections()
	return end
}

// CutConnections closes every client connection, and so every watch.
func (p *Proxy) CutConnections() { p.server.CloseClientConnections() }

func (p *Proxy) intercept(match Match, intercept interceptor) (end func()) {
	return p.begin(&fault{match: match, intercept: intercept})
}

// begin puts a fault in force. The function that ends it may be called more than once.
func (p *Proxy) begin(f *fault) (end func()) {
	f.ended = make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, f)
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.faults = slices.DeleteFunc(p.faults, func(other *fault) bool { return other == f })
		close(f.ended)
	})
}

// faultsFor returns the faults in force that match a request. A Match runs outside the lock, since a
// test's own may use the proxy.
func (p *Proxy) faultsFor(request Request) []*fault {
	p.mu.Lock()
	faults := slices.Clone(p.faults)
	p.mu.Unlock()
	return slices.DeleteFunc(faults, func(f *fault) bool { return !f.match(request) })
}

// waitOutStalls returns once no stall applies to a watch.
func (p *Proxy) waitOutStalls(ctx context.Context, watch Request) error {
	for {
		faults := p.faultsFor(watch)
		stall := slices.IndexFunc(faults, func(f *fault) bool { return f.stalls })
		if stall < 0 {
			return nil
		}
		select {
		case <-faults[stall].ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// stallableBody is the stream of a watch. It keeps back what it has read for as long as a stall applies.
type stallableBody struct {
	io.ReadCloser
	ctx     context.Context
	proxy   *Proxy
	request Request
}

func (b *stallableBody) Read(buffer []byte) (int, error) {
	n, readErr := b.ReadCloser.Read(buffer)
	if err := b.proxy.waitOutStalls(b.ctx, b.request); err != nil {
		return 0, err
	}
	return n, readErr
}
