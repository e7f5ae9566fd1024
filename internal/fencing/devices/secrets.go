package devices

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// secretLifetime is how long one read of a Secret serves all requests to its devices.
	secretLifetime = 10 * time.Second
	// A slow API server must not delay a failover, so we wait only briefly for a Secret of which we have a copy.
	firstReadTimeout = 10 * time.Second
	rereadTimeout    = time.Second
)

func readSecretRef(field value) (types.NamespacedName, error) {
	fields, err := field.fields("namespace", "name")
	if err != nil {
		return types.NamespacedName{}, err
	}
	namespace, err := readNamespace(fields["namespace"])
	if err != nil {
		return types.NamespacedName{}, err
	}
	name, err := fields["name"].text()
	if err != nil {
		return types.NamespacedName{}, err
	}
	if !isObjectName(name) {
		return types.NamespacedName{}, fields["name"].errorf("want the name of a Secret")
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}

// readNamespace has no default. To the API server, no namespace means all of them.
func readNamespace(field value) (string, error) {
	namespace, err := field.text()
	if err != nil {
		return "", err
	}
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return "", field.errorf("want the name of a namespace")
	}
	return namespace, nil
}

func isObjectName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// secrets has the Secrets that devices name. It outlives each version of the device file.
type secrets struct {
	cluster Cluster
	byName  map[types.NamespacedName]*secret
}

func newSecrets(cluster Cluster) *secrets {
	return &secrets{cluster: cluster, byName: map[types.NamespacedName]*secret{}}
}

// named makes no request.
func (s *secrets) named(name types.NamespacedName) *secret {
	if s.byName[name] == nil {
		s.byName[name] = &secret{cluster: s.cluster, name: name}
	}
	return s.byName[name]
}

// secret is our copy of one Secret. It is read when a device needs it, which takes no right to list or watch Secrets.
// It is safe for concurrent use.
type secret struct {
	cluster Cluster
	name    types.NamespacedName

	mu     sync.Mutex
	readAt time.Time
	login  userPassword
	// err says why there is no login.
	err error
}

func (s *secret) read(ctx context.Context) (userPassword, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readAt.IsZero() || time.Since(s.readAt) >= secretLifetime {
		// The result serves other requests too, so the end of this one must not spoil it.
		s.refresh(context.WithoutCancel(ctx))
		s.readAt = time.Now()
	}
	if s.err != nil {
		return userPassword{}, fmt.Errorf("the Secret %s: %w", s.name, s.err)
	}
	return s.login, nil
}

// refresh keeps the copy after a read that failed, unless the API server says that the Secret is gone.
func (s *secret) refresh(ctx context.Context) {
	hasCopy := s.login != userPassword{}
	timeout := firstReadTimeout
	if hasCopy {
		timeout = rereadTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	data, err := s.cluster.GetSecret(ctx, s.name)
	switch {
	case err == nil:
		s.login, s.err = parseSecret(data)
	case apierrors.IsNotFound(err), !hasCopy:
		s.login = userPassword{}
		s.err = err
	}
}

func parseSecret(data map[string][]byte) (userPassword, error) {
	username, err := secretLine(data, "username")
	if err != nil {
		return userPassword{}, err
	}
	password, err := secretLine(data, "password")
	if err != nil {
		return userPassword{}, err
	}
	return userPassword{username: username, password: password}, nil
}

// secretLine drops the white space around a value, as Metal3 does: `echo | base64` leaves a newline.
func secretLine(data map[string][]byte, key string) (string, error) {
	line := strings.TrimSpace(string(data[key]))
	if line == "" || !isOneLine(line) || len(line) > maxPasswordBytes {
		return "", fmt.Errorf("want the key %s, with one line of at most %d KiB", key, maxPasswordBytes>>10)
	}
	return line, nil
}
