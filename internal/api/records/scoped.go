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
		record.Data[fmt.Sprintf("%s%.8x", scopedKeyPrefix, sha256.Sum256([]byte(p.Scope())))] = string(line)
	}
	if count := len(record.Data) - 1; count > MostScopedPauses {
		return fmt.Errorf("that would make %d, and the limit is %d: label the nodes, and use one selector", count, MostScopedPauses)
	}
	return nil
}

// TakeScopedPauses removes the pauses of some scopes from their record and returns them. Ended ones
// go too. Malformed entries stay, for their author to mend.
func TakeScopedPauses(record *v1.ConfigMap, scopes []ScopedPause, now time.Time) (taken []ScopedPause, err error) {
	if err := checkScopedVersion(record); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(record.Data)) {
		switch p, err := readScopedPause(record.Data[key], lastWritten(record, now)); {
		case err != nil:
		case !p.Active(now):
			delete(record.Data, key)
		case slices.ContainsFunc(scopes, p.SameScope):
			delete(record.Data, key)
			taken = append(taken, p)
		}
	}
	return taken, nil
}

func checkScopedVersion(record *v1.ConfigMap) error {
	if version := strings.TrimSpace(record.Data["version"]); version != formatVersion && version != "" {
		return fmt.Errorf("ConfigMap %s/%s has format version %.20q and pauses nothing: this binary reads %s", record.Namespace, record.Name, version, formatVersion)
	}
	return nil
}

// ReadScopedPauses decodes their record, ended ones included. An entry that is malformed
// pauses nothing, but the others stand: the error names the first such entry.
func ReadScopedPauses(record *v1.ConfigMap, now time.Time) (pauses []ScopedPause, malformed error) {
	name := record.Namespace + "/" + record.Name
	if err := checkScopedVersion(record); err != nil {
		return nil, err
	}
	for key, line := range record.Data {
		if key == "version" {
			continue
		}
		p, err := readScopedPause(line, lastWritten(record, now))
		if err == nil {
			pauses = append(pauses, p)
		} else if err = fmt.Errorf("data.%s of ConfigMap %s is malformed and pauses nothing: %w", key, name, err); malformed == nil || err.Error() < malformed.Error() {
			malformed = err
		}
	}
	slices.SortFunc(pauses, func(a, b ScopedPause) int { return cmp.Or(cmp.Compare(a.Scope(), b.Scope()), a.Until.Compare(b.Until)) })
	return pauses, malformed
}

func readScopedPause(line string, written time.Time) (p ScopedPause, err error) {
	if err := json.Unmarshal([]byte(line), &p); err != nil {
		return p, err
	}
	p.Pause = p.tidy()
	switch selector, err := labels.Parse(p.Selector); {
	case err != nil:
		return p, err
	case selector.Empty() == (p.Node == ""):
		return p, errors.New("want either a selector or a node")
	case p.Node == "":
		// One spelling, so that resume finds it.
		p.Selector = SpellSelector(selector)
	}
	if p.Until.IsZero() || p.Until.After(written.Add(LongestPause+clockSlack)) {
		return p, fmt.Errorf("want an end at most %v after the record was written", LongestPause)
	}
	return p, nil
}

// SpellSelector returns the same text for selectors that differ only in spaces, order or ==.
func SpellSelector(selector labels.Selector) string {
	return strings.ReplaceAll(selector.String(), "==", "=")
}
