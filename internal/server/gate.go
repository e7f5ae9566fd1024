package server

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/path"
	"k8s.io/klog/v2"
)

const (
	// retryInterval is the time between attempts to set delegation up. Their failures are logged once a minute.
	retryInterval    = 2 * time.Second
	attemptsPerError = int(time.Minute / retryInterval)
)

// gate is the first handler of every request. It answers the open paths without the API server, so that
// probes work while that is away. It refuses other paths until delegation is set up.
type gate struct {
	routes    http.Handler
	openPaths authorizer.Authorizer
	// guarded is the routes behind authentication and authorization. It is nil until those are set up.
	guarded atomic.Pointer[http.Handler]
}

func newGate(routes http.Handler, openPaths []string) (*gate, error) {
	open, err := path.NewAuthorizer(openPaths)
	if err != nil {
		return nil, err
	}
	return &gate{routes: routes, openPaths: open}, nil
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.isOpen(r) {
		g.routes.ServeHTTP(w, r)
		return
	}
	guarded := g.guarded.Load()
	if guarded == nil {
		http.Error(w, "clients cannot be authenticated yet: see the log", http.StatusServiceUnavailable)
		return
	}
	(*guarded).ServeHTTP(w, r)
}

func (g *gate) isOpen(r *http.Request) bool {
	decision, _, err := g.openPaths.Authorize(r.Context(), authorizer.AttributesRecord{Path: r.URL.Path})
	return err == nil && decision == authorizer.DecisionAllow
}

// setUpDelegation tries until the guarded routes can be served, or ctx ends.
func (g *gate) setUpDelegation(ctx context.Context, d delegation) {
	logger := klog.FromContext(ctx)
	for attempt := 0; ; attempt++ {
		guarded, err := d.guard(ctx, g.routes)
		if err == nil {
			g.guarded.Store(&guarded)
			logger.Info("Serving metrics to authorized clients")
			return
		}
		if ctx.Err() != nil {
			return
		}
		if attempt%attemptsPerError == 0 {
			logger.Error(err, "Cannot authenticate clients yet; only the health routes answer")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryInterval):
		}
	}
}
