package records

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// MostScopedPauses keeps their record well inside a ConfigMap's megabyte.
const MostScopedPauses = 1000

const scopedKeyPrefix = "pause-"

// ScopedPausesName is the name of the record of all scoped pauses.
func (h Home) ScopedPausesName() string { return h.Name + "-scoped-pauses" }

// ScopedPause is a pause of one node, or of the nodes that a label selector picks. With neither, it is the pause of
// the whole cluster, which is stored in a record of its own.
type ScopedPause struct {
	Selector string `json:"selector,omitempty"`
	Node     string `json:"node,omitempty"`
	Pause
}

// WholeCluster reports whether the pause covers all nodes.
func (p ScopedPause) WholeCluster() bool { return p.Node == "" && p.Selector == "" }

// Scope says what the pause covers. No two pauses have the same scope.
func (p ScopedPause) Scope() string {
	if p.WholeCluster() {
		return "the whole cluster"
	}
	if p.Node != "" {
		return "node " + p.Node
	}
	return "selector " + p.Selector
}

// SameScope reports whether one pause would replace the other.
func (p ScopedPause) SameScope(other ScopedPause) bool {
	return p.Node == other.Node && p.Selector == other.Selector
}

// Hold returns the hold that the pause is.
func (p ScopedPause) Hold() *Hold {
	hold := p.Pause.Hold()
	if !p.WholeCluster() {
		hold.Detail = fmt.Sprintf("paused (%s): %s", p.Scope(), p.Reason)
	}
	return hold
}

// PutScopedPauses adds pauses to their record, each as a line of JSON.
func PutScopedPauses(record *v1.ConfigMap, pauses []ScopedPause) error {
	if record.Data == nil {
		record.Data = map[string]string{}
	}
	record.Data["version"] = formatVersion
	for _, p := range pauses {
		line, err := json.Marshal(p)
		if err != nil {
			return err
		}
		key := fmt.Sprintf("%s%.8x", scopedKeyPrefix, sha256.Sum256([]byte(p.Scope())))
		record.Data[key] = string(line)
	}
	if count := len(pauseKeys(record)); count > MostScopedPauses {
		return fmt.Errorf("that would make %d, and the limit is %d: label the nodes, and use one selector",
			count, MostScopedPauses)
	}
	return nil
}

// pauseKeys returns the keys of a record's entries, in order.
func pauseKeys(record *v1.ConfigMap) []string {
	keys := slices.Sorted(maps.Keys(record.Data))
	return slices.DeleteFunc(keys, func(key string) bool { return key == "version" })
}

// TakeScopedPauses removes the pauses of some scopes from their record, and returns them. It also removes those that
// have ended. Malformed entries stay, for their author to mend.
func TakeScopedPauses(record *v1.ConfigMap, scopes []ScopedPause, now time.Time) ([]ScopedPause, error) {
	if err := checkScopedVersion(record); err != nil {
		return nil, err
	}
	var taken []ScopedPause
	for _, key := range pauseKeys(record) {
		pause, err := readScopedPause(record.Data[key], latestEnd(record, now))
		if err != nil {
			continue
		}
		if !pause.Active(now) {
			delete(record.Data, key)
		} else if slices.ContainsFunc(scopes, pause.SameScope) {
			delete(record.Data, key)
			taken = append(taken, pause)
		}
	}
	return taken, nil
}

func checkScopedVersion(record *v1.ConfigMap) error {
	version := strings.TrimSpace(record.Data["version"])
	if readableVersion(version) {
		return nil
	}
	return fmt.Errorf("ConfigMap %s/%s has format version %.20q and pauses nothing: this binary reads %s",
		record.Namespace, record.Name, version, formatVersion)
}

// ReadScopedPauses decodes their record, including the pauses that have ended. An entry that is malformed pauses
// nothing, but the others stand. The error names the first such entry.
func ReadScopedPauses(record *v1.ConfigMap, now time.Time) (pauses []ScopedPause, malformed error) {
	if err := checkScopedVersion(record); err != nil {
		return nil, err
	}
	for _, key := range pauseKeys(record) {
		pause, err := readScopedPause(record.Data[key], latestEnd(record, now))
		if err == nil {
			pauses = append(pauses, pause)
		} else if malformed == nil {
			malformed = fmt.Errorf("data.%s of ConfigMap %s/%s is malformed and pauses nothing: %w",
				key, record.Namespace, record.Name, err)
		}
	}
	slices.SortFunc(pauses, func(a, b ScopedPause) int {
		return cmp.Or(cmp.Compare(a.Scope(), b.Scope()), a.Until.Compare(b.Until))
	})
	return pauses, malformed
}

func readScopedPause(line string, latestEnd time.Time) (ScopedPause, error) {
	var pause ScopedPause
	if err := json.Unmarshal([]byte(line), &pause); err != nil {
		return ScopedPause{}, err
	}
	pause.Pause = pause.tidy()

	selector, err := labels.Parse(pause.Selector)
	if err != nil {
		return ScopedPause{}, err
	}
	hasSelector := !selector.Empty()
	hasNode := pause.Node != ""
	if hasSelector == hasNode {
		return ScopedPause{}, errors.New("want either a selector or a node")
	}
	if hasSelector {
		// With one spelling, the resume command finds the pause.
		pause.Selector = SpellSelector(selector)
	}
	if pause.Until.IsZero() || pause.Until.After(latestEnd) {
		return ScopedPause{}, fmt.Errorf("want an end at most %v after the record was written", LongestPause)
	}
	return pause, nil
}

// SpellSelector returns the same text for selectors that differ only in spaces, order or ==.
func SpellSelector(selector labels.Selector) string {
	return strings.ReplaceAll(selector.String(), "==", "=")
}
