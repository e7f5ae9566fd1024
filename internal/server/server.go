package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/metrics/legacyregistry"
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // client, workqueue and leader election metrics
	"k8s.io/component-base/metrics/prometheus/slis"
)

const shutdownTimeout = time.Second

// probePaths stay open whatever the flags say: the kubelet kills a pod whose probes are refused.
var probePaths = []string{"/healthz", "/livez", "/readyz"}

// Probes say how the manager is doing. Each returns nil if all is well, and must not block.
type Probes struct {
	Live, Ready func() error
}

// Start serves until ctx ends, and returns as soon as it listens. It does nothing if the port is 0.
// Delegated authentication and authorization use client, unless their own flags name a kubeconfig.
func (o *Options) Start(ctx context.Context, client *rest.Config, probes Probes, self Description) error {
	if !o.enabled() {
		return nil
	}
	routes, err := o.routes(probes, self)
	if err != nil {
		return err
	}
	gate, err := newGate(routes, slices.Concat(probePaths, o.authorization.AlwaysAllowPaths))
	if err != nil {
		return fmt.Errorf("--authorization-always-allow-paths: %w", err)
	}
	listener, err := o.listen()
	if err != nil {
		return err
	}
	if _, _, err := listener.Serve(gate, shutdownTimeout, ctx.Done()); err != nil {
		return fmt.Errorf("serving on --secure-port: %w", err)
	}
	go gate.setUpDelegation(ctx, delegation{
		authentication: o.authentication,
		authorization:  o.authorization,
		manager:        client,
	})
	return nil
}

// listen opens the port, with a self-signed certificate unless the flags name one.
func (o *Options) listen() (*server.SecureServingInfo, error) {
	// The library writes into its options, so it gets a copy.
	secure := *o.secure
	if err := secure.MaybeDefaultWithSelfSignedCerts("localhost", nil, []net.IP{net.IPv4(127, 0, 0, 1)}); err != nil {
		return nil, fmt.Errorf("making a serving certificate (see --cert-dir): %w", err)
	}
	var listener *server.SecureServingInfo
	if err := secure.ApplyTo(&listener); err != nil {
		return nil, fmt.Errorf("serving on --bind-address and --secure-port: %w", err)
	}
	// The client CAs are not known yet. An empty set still makes the handshake ask for a certificate,
	// which authentication verifies later.
	listener.ClientCA = dynamiccertificates.NewUnionCAContentProvider()
	return listener, nil
}

// routes returns the handlers of all paths, with no authentication in front of them.
func (o *Options) routes(probes Probes, self Description) (http.Handler, error) {
	live := healthz.NamedCheck("loop", func(*http.Request) error { return probes.Live() })
	ready := healthz.NamedCheck("cluster", func(*http.Request) error { return probes.Ready() })
	mux := http.NewServeMux()
	healthz.InstallHandler(mux, live)
	healthz.InstallLivezHandler(mux, live)
	healthz.InstallReadyzHandler(mux, live, ready)
	mux.Handle("/metrics", legacyregistry.Handler())
	slis.SLIMetrics{}.Install(mux)
	if o.profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	if err := self.install(mux, append([]string{"/metrics"}, probePaths...)); err != nil {
		return nil, err
	}
	return mux, nil
}
