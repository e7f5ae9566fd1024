package devices

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const (
	secretRef      = "secretRef: {namespace: metal3, name: login}"
	bareMetalHosts = "\nbareMetalHosts: {namespace: metal3}\n"
)

// fakeCluster has the one Secret metal3/login, and hosts that share their annotations.
type fakeCluster struct {
	mu     sync.Mutex
	secret map[string][]byte
	hosts  []BareMetalHost
	power  HostPower
	// err fails every request.
	err      error
	requests int
	// patchErr fails only the patches.
	patchErr error
}

func newFakeCluster() *fakeCluster {
	c := &fakeCluster{power: HostPower{Annotations: map[string]string{}}}
	c.setLogin("u", "hunter2")
	return c
}

func (c *fakeCluster) change(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *fakeCluster) setLogin(username, password string) {
	c.change(func() { c.secret = map[string][]byte{"username": []byte(username), "password": []byte(password)} })
}

func (c *fakeCluster) addHost(name, address string) {
	host := BareMetalHost{
		NamespacedName: types.NamespacedName{Namespace: "metal3", Name: name},
		UID:            types.UID("uid-" + name),
		BMC:            HostBMC{Address: address, CredentialsName: "login", DisableCertificateVerification: true},
	}
	c.change(func() { c.hosts = append(c.hosts, host) })
}

func (c *fakeCluster) hold() (value string) {
	c.change(func() { value = c.power.Annotations[HoldAnnotation] })
	return value
}

func (c *fakeCluster) GetSecret(_ context.Context, name types.NamespacedName) (map[string][]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	if name.String() != "metal3/login" || c.secret == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "secrets"}, name.Name)
	}
	if c.err != nil {
		return nil, c.err
	}
	return c.secret, nil
}

func (c *fakeCluster) ListHosts(context.Context, string, string) ([]BareMetalHost, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	if c.err != nil {
		return nil, c.err
	}
	hosts := slices.Clone(c.hosts)
	for i := range hosts {
		_, hosts[i].Held = c.power.Annotations[HoldAnnotation]
	}
	return hosts, nil
}

func (c *fakeCluster) ReadHost(context.Context, BareMetalHost) (HostPower, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return HostPower{Offline: c.power.Offline, Annotations: maps.Clone(c.power.Annotations)}, c.err
}

func (c *fakeCluster) AnnotateHost(_ context.Context, _ BareMetalHost, key, value string) (HostPower, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := cmp.Or(c.err, c.patchErr); err != nil {
		return HostPower{}, err
	}
	c.power.Annotations[key] = value
	if value == "" {
		delete(c.power.Annotations, key)
	}
	return HostPower{Offline: c.power.Offline, Annotations: maps.Clone(c.power.Annotations)}, nil
}
