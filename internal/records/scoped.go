package records

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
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

// ScopedPause is a pause of one node, or of the nodes that a label selector picks.
type ScopedPause struct {
	Selector string    `json:"selector,omitempty"`
	Node     string    `json:"node,omitempty"`
	Until    time.Time `json:"until"`
	Reason   string    `json:"reason"`
	// By is who made it, if the API server would say.
	By string `json:"by,omitempty"`
}

// Scope says what it covers. No two pauses have the same.
func (p ScopedPause) Scope() string {
	if p.Node != "" {
		return "node " + p.Node
	}
	return "selector " + p.Selector
}

// Hold describes p.
func (p ScopedPause) Hold() *Hold {
	return &Hold{Cause: Paused, Detail: fmt.Sprintf("paused (%s): %s", p.Scope(), p.Reason), Until: p.Until}
}

// ScopedPausesData returns the data of the ConfigMap that holds some pauses: a line of JSON for each.
func ScopedPausesData(pauses []ScopedPause) (map[string]string, error) {
	data := map[string]string{"version": formatVersion}
	for _, p := range pauses {
		line, err := json.Marshal(p)
		if err != nil {
			return nil, err
		}
		data[fmt.Sprintf("%s%.8x", scopedKeyPrefix, sha256.Sum256([]byte(p.Scope())))] = string(line)
	}
	return data, nil
}

// ReadScopedPauses decodes their record, ended ones included. An entry that is malformed
// pauses nothing, but the others stand: the error names the first such entry.
func ReadScopedPauses(record *v1.ConfigMap, now time.Time) (pauses []ScopedPause, malformed error) {
	name := record.Namespace + "/" + record.Name
	if version := strings.TrimSpace(record.Data["version"]); version != formatVersion && version != "" {
		return nil, fmt.Errorf("ConfigMap %s has format version %.20q and pauses nothing: this binary reads %s", name, version, formatVersion)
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
	p.Until, p.Reason = p.Until.UTC(), cmp.Or(fmt.Sprintf("%.*s", LongestReason, strings.TrimSpace(p.Reason)), "no reason given")
	switch selector, err := labels.Parse(p.Selector); {
	case err != nil:
		return p, err
	case selector.Empty() == (p.Node == ""):
		return p, errors.New("want either a selector or a node")
	case p.Until.IsZero() || p.Until.After(written.Add(LongestPause+clockSlack)):
		return p, fmt.Errorf("want an end at most %v after the record was written", LongestPause)
	}
	return p, nil
}
