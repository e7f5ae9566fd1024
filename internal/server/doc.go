// Package server owns what the manager shows of itself as a process: its HTTPS port, and in the
// packages below, its version and its own credentials. Nothing here decides anything about a node.
//
// A request to the port first meets the gate. The gate answers /healthz, /livez and /readyz for anyone,
// so that probes work while the API server is away. For /metrics, /flagz, /configz, /statusz and
// /debug/pprof/, it asks the API server who the client is and what it may read, as
// kube-controller-manager does.
//
// Package buildinfo says which build is running. Package credentials notices a renewed kubeconfig.
package server
