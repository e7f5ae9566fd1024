package pause

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/cli/status"
)

// store is a ConfigMap that holds pauses. The pause of the whole cluster has one to itself, and all
// other pauses share a second.
type store interface {
	// put gives each scope a pause on these terms, and returns the active pauses that it replaced.
	put(ctx context.Context, scopes []status.Scope, terms records.Pause) (replaced []status.Pause, err error)
	// remove ends the pauses of these scopes, and returns the scopes that had one.
	remove(ctx context.Context, scopes []status.Scope) (ended []status.Scope, err error)
}

func (p *Pauser) storeOf(scopes []status.Scope) store {
	configMaps := p.Client.CoreV1().ConfigMaps(p.Home.Namespace)
	if slices.Contains(scopes, status.WholeCluster) {
		return clusterStore{Reader: p.Reader, configMaps: configMaps}
	}
	return sharedStore{Reader: p.Reader, configMaps: configMaps}
}

// clusterStore is the ConfigMap of the whole cluster's pause. It exists until that pause is resumed.
type clusterStore struct {
	*status.Reader
	configMaps coreclient.ConfigMapInterface
}

func (s clusterStore) put(ctx context.Context, _ []status.Scope, terms records.Pause) ([]status.Pause, error) {
	replaced := s.active(ctx)
	force := metav1.ApplyOptions{FieldManager: records.FieldManager, Force: true}
	if _, err := s.configMaps.Apply(ctx, terms.Record(s.Home), force); err != nil {
		return nil, fmt.Errorf("writing the pause record: %w", err)
	}
	return replaced, nil
}

// active returns the pause in force, if there is one. A record that cannot be read counts as none,
// because it must not keep an operator from pausing.
func (s clusterStore) active(ctx context.Context) []status.Pause {
	record, err := s.configMaps.Get(ctx, s.Home.PauseName(), metav1.GetOptions{})
	if err != nil {
		return nil
	}
	pause, err := records.ReadPause(record, s.Clock.Now())
	if err != nil || !pause.Active(s.Clock.Now()) {
		return nil
	}
	return []status.Pause{{Scope: status.WholeCluster, Pause: pause}}
}

func (s clusterStore) remove(ctx context.Context, _ []status.Scope) ([]status.Scope, error) {
	err := s.configMaps.Delete(ctx, s.Home.PauseName(), metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("removing the pause record: %w", err)
	}
	return []status.Scope{status.WholeCluster}, nil
}

// sharedStore is the ConfigMap of the pauses of nodes and selectors, with one key for each.
type sharedStore struct {
	*status.Reader
	configMaps coreclient.ConfigMapInterface
}

// conflictBackoff has many steps, because many operators, or one script, may pause at once.
var conflictBackoff = wait.Backoff{Steps: 30, Duration: 20 * time.Millisecond, Factor: 1.1, Jitter: 2}

func (s sharedStore) put(ctx context.Context, scopes []status.Scope, terms records.Pause) ([]status.Pause, error) {
	entries := entriesOf(scopes, terms)
	var taken []records.ScopedPause
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		record, err := s.getOrCreate(ctx)
		if err != nil {
			return err
		}
		taken, err = records.TakeScopedPauses(record, entries, s.Clock.Now())
		if err != nil {
			return err
		}
		if err := records.PutScopedPauses(record, entries); err != nil {
			return err
		}
		return s.update(ctx, record)
	})
	if err != nil {
		return nil, explainWriteError(err)
	}
	return status.PausesOf(taken), nil
}

func (s sharedStore) remove(ctx context.Context, scopes []status.Scope) ([]status.Scope, error) {
	var taken []records.ScopedPause
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		record, err := s.configMaps.Get(ctx, s.Home.ScopedPausesName(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		if err != nil {
			return err
		}
		taken, err = records.TakeScopedPauses(record, entriesOf(scopes, records.Pause{}), s.Clock.Now())
		if err != nil {
			return err
		}
		return s.update(ctx, record)
	})
	if err != nil {
		return nil, explainWriteError(err)
	}
	var ended []status.Scope
	for _, pause := range status.PausesOf(taken) {
		ended = append(ended, pause.Scope)
	}
	return ended, nil
}

func (s sharedStore) getOrCreate(ctx context.Context) (*v1.ConfigMap, error) {
	name := s.Home.ScopedPausesName()
	record, err := s.configMaps.Get(ctx, name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return record, err
	}
	// RBAC can grant an apply for one name, which it cannot do for a create.
	empty := applyv1.ConfigMap(name, s.Home.Namespace)
	return s.configMaps.Apply(ctx, empty, metav1.ApplyOptions{FieldManager: records.FieldManager})
}

func (s sharedStore) update(ctx context.Context, record *v1.ConfigMap) error {
	_, err := s.configMaps.Update(ctx, record, metav1.UpdateOptions{FieldManager: records.FieldManager})
	return err
}

// entriesOf returns the pauses in the form in which the shared ConfigMap stores them.
func entriesOf(scopes []status.Scope, terms records.Pause) []records.ScopedPause {
	var entries []records.ScopedPause
	for _, scope := range scopes {
		entries = append(entries, records.ScopedPause{Node: scope.Node, Selector: scope.Selector, Pause: terms})
	}
	return entries
}

func explainWriteError(err error) error {
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; apply manifests/rbac-policies.yaml, "+
			"and bind its role node-lifecycle-manager:policies-operator", err)
	}
	return fmt.Errorf("writing the record of scoped pauses: %w", err)
}
