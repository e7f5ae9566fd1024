// Package proxy stands between a controller and the API server, records its requests, and makes
// them fail.
package proxy

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
)

var discard = log.New(io.Discard, "", 0)

// Proxy forwards requests under one identity. Its methods are safe for concurrent use.
type Proxy struct {
	// Config reaches the API server through the proxy.
	Config *rest.Config

	server    *httptest.Server
	upstream  *url.URL
	transport http.RoundTripper

	mu       sync.Mutex
	faults   []*fault
	requests []Request
}

// Start serves on the loopback interface, and forwards with the identity of upstream. Clients need a
// certificate from ca, so that other users of the machine cannot borrow that identity.
func Start(ca *controlplane.CA, upstream *rest.Config) (*Proxy, error) {
	upstreamURL, err := url.Parse(upstream.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(upstream)
	if err != nil {
		return nil, err
	}
	serverTLS, err := ca.ServerTLS()
	if err != nil {
		return nil, err
	}
	serverTLS.ClientAuth = tls.RequireAndVerifyClientCert

	p := &Proxy{upstream: upstreamURL, transport: transport}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.TLS = serverTLS
	p.server.Config.ErrorLog = discard
	p.server.EnableHTTP2 = true
	p.server.StartTLS()
	p.Config = rest.CopyConfig(upstream)
	p.Config.Host = p.server.URL
	return p, nil
}

// Stop closes the proxy and all its connections.
func (p *Proxy) Stop() {
	_ = p.server.Config.Close() // Unlike Close below, this does not wait for watches to end.
	p.server.Close()
}

// Requests returns the matching requests so far, in order of arrival.
func (p *Proxy) Requests(match Match) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var matching []Request
	for _, request := range p.requests {
		if match(request) {
			matching = append(matching, request)
		}
	}
	return matching
}

// Count returns the number of matching requests so far.
func (p *Proxy) Count(match Match) int { return len(p.Requests(match)) }

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	request := describe(r)
	w = p.record(w, request)
	for _, f := range p.faultsFor(request) {
		if f.stalls {
			continue // A stall acts on the answer.
		}
		forward := f.intercept(w, r, f.ended)
		if !forward {
			return
		}
	}
	p.forward(w, r, request)
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, request Request) {
	forwarder := httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(p.upstream) },
		Transport:     p.transport,
		FlushInterval: -1, // Each event of a watch goes out at once.
		ErrorLog:      discard,
		// An API server that is away gives no answer at all, rather than a 502.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ModifyResponse: func(response *http.Response) error {
			if request.Verb == "watch" && response.StatusCode == http.StatusOK {
				response.Body = &stallableBody{ReadCloser: response.Body, ctx: r.Context(), proxy: p, request: request}
			}
			return nil
		},
	}
	forwarder.ServeHTTP(w, r)
}

// record notes a request, and returns a writer that notes the status of its answer.
func (p *Proxy) record(w http.ResponseWriter, request Request) http.ResponseWriter {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, request)
	return &statusRecorder{ResponseWriter: w, proxy: p, index: len(p.requests) - 1}
}

// statusRecorder fills in the Status of the request at an index of the proxy's record.
type statusRecorder struct {
	http.ResponseWriter
	proxy *Proxy
	index int
}

func (s *statusRecorder) WriteHeader(status int) {
	s.proxy.mu.Lock()
	s.proxy.requests[s.index].Status = status
	s.proxy.mu.Unlock()
	s.ResponseWriter.WriteHeader(status)
}

// Unwrap lets the reverse proxy flush.
func (s *statusRecorder) Unwrap() http.ResponseWriter { return s.ResponseWriter }
