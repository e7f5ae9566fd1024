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

// fault is one rule. It applies to the requests that it matches, until ended is closed.
type fault struct {
	match Match
	ended chan struct{}
	// intercept runs before a request is forwarded, and returns false to stop it. Stalls have none.
	intercept func(w http.ResponseWriter, r *http.Request, ended <-chan struct{}) bool
}

// Refuse answers matching requests with an HTTP status. Watches that are open stay open.
func (p *Proxy) Refuse(match Match, status int) (end func()) {
	refusal := apierrors.NewGenericServerResponse(status, "", schema.GroupResource{}, "", "", 0, false).ErrStatus
	refusal.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	refusal.Message = "refused by the fault proxy"
	if status == http.StatusTooManyRequests {
		// client-go takes the delay from a Status if there is one, so an API server puts it there too.
		refusal.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
	}
	return p.add(&fault{match: match, intercept: func(w http.ResponseWriter, _ *http.Request, _ <-chan struct{}) bool {
		w.Header().Set("Content-Type", "application/json")
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(refusal) // Fails only if the client has gone.
		return false
	}})
}

// Drop aborts matching requests without an answer.
func (p *Proxy) Drop(match Match) (end func()) {
	return p.add(&fault{match: match, intercept: func(http.ResponseWriter, *http.Request, <-chan struct{}) bool {
		panic(http.ErrAbortHandler)
	}})
}

// Delay keeps each matching request for a while before it is forwarded. Ending it lets all go on.
func (p *Proxy) Delay(match Match, delay time.Duration) (end func()) {
	return p.add(&fault{match: match, intercept: func(_ http.ResponseWriter, r *http.Request, ended <-chan struct{}) bool {
		select {
		case <-time.After(delay):
		case <-ended:
		case <-r.Context().Done():
			return false
		}
		return true
	}})
}

// Hold keeps matching requests until it is ended or their client gives up.
func (p *Proxy) Hold(match Match) (end func()) { return p.Delay(match, 24*time.Hour) }

// Hang is Hold, but what it kept is dropped when it ends, and so never lands.
func (p *Proxy) Hang(match Match) (end func()) {
	return p.add(&fault{match: match, intercept: func(_ http.ResponseWriter, r *http.Request, ended <-chan struct{}) bool {
		select {
		case <-ended:
		case <-r.Context().Done():
		}
		panic(http.ErrAbortHandler)
	}})
}

// Stall keeps matching watches open but silent, both those open now and those opened later. When it
// ends they deliver what they kept back.
func (p *Proxy) Stall(match Match) (end func()) { return p.add(&fault{match: match}) }

// Outage cuts all watches and drops all requests, as if the network were down.
func (p *Proxy) Outage() (end func()) {
	end = p.Drop(Everything)
	p.CutConnections()
	return end
}

// CutConnections closes every client connection, and so every watch.
func (p *Proxy) CutConnections() { p.server.CloseClientConnections() }

func (p *Proxy) add(f *fault) (end func()) {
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

func (p *Proxy) faultsFor(request Request) []*fault {
	p.mu.Lock()
	faults := slices.Clone(p.faults)
	p.mu.Unlock()
	return slices.DeleteFunc(faults, func(f *fault) bool { return !f.match(request) })
}

// stallableBody is the stream of a watch.
type stallableBody struct {
	io.ReadCloser
	ctx     context.Context
	proxy   *Proxy
	request Request
}

func (b *stallableBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	for {
		faults := b.proxy.faultsFor(b.request)
		i := slices.IndexFunc(faults, func(f *fault) bool { return f.intercept == nil })
		if i < 0 {
			return n, err
		}
		select {
		case <-faults[i].ended:
		case <-b.ctx.Done():
			return 0, b.ctx.Err()
		}
	}
}
