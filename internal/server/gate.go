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

const retryInterval = 2 * time.Second

// gate answers the open paths without the API server, so that probes work
// while it is away. Other paths are refused until delegation is set up.
type gate struct {
	routes    http.Handler
	openPaths authorizer.Authorizer
	guarded   atomic.Pointer[http.Handler]
}

func newGate(routes http.Handler, openPaths []string) (*gate, error) {
	open, err := path.NewAuthorizer(openPaths)
	return &gate{routes: routes, openPaths: open}, err
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	decision, _, err := g.openPaths.Authorize(r.Context(), authorizer.AttributesRecord{Path: r.URL.Path})
	if err == nil && decision == authorizer.DecisionAllow {
		g.routes.ServeHTTP(w, r)
	} else if guarded := g.guarded.Load(); guarded != nil {
		(*guarded).ServeHTTP(w, r)
	} else {
		http.Error(w, "clients cannot be authenticated yet: see the log", http.StatusServiceUnavailable)
	}
}

// delegate tries until the guarded routes are open or ctx ends.
func (g *gate) delegate(ctx context.Context, d delegation) {
	logger := klog.FromContext(ctx)
	for failures := 0; ; failures++ {
		guarded, err := d.guard(ctx, g.routes)
		if err == nil {
			g.guarded.Store(&guarded)
			logger.Info("Serving metrics to authorized clients")
			return
		}
		if ctx.Err() == nil && failures%int(time.Minute/retryInterval) == 0 {
			logger.Error(err, "Cannot authenticate clients yet; only the health routes answer")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryInterval):
		}
	}
}
