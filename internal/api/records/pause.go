// Package records defines the ConfigMaps that we keep in a cluster: the pauses,
// which operators write, and the status and the history, which the leader writes. Every
// later release must be able to read these formats.
package records

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

const (
	// FieldManager owns every field that we write.
	FieldManager = kube.FieldManager
	// LongestPause makes sure that a forgotten pause ends.
	LongestPause = 24 * time.Hour
	// LongestReason bounds a text that is repeated for every held node.
	LongestReason = 500
	// LongestName bounds the name of a user.
	LongestName = 200

	formatVersion = "1"
	pausedPrefix  = "paused: "
	// clockSlack allows for a record that was dated by another clock than the reader's.
	clockSlack = 5 * time.Minute
)

// Home is the namespace and name of the leader Lease, after which the records are named.
type Home struct{ Namespace, Name string }

// PauseName is the name of the pause record.
func (h Home) PauseName() string { return h.Name + "-pause" }

// StatusName is the name of the status record.
func (h Home) StatusName() string { return h.Name + "-status" }

// Pause stops NoExecute tainting and deletions. The zero value is no pause.
type Pause struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
	// By is who made it, if the API server would say.
	By string `json:"by,omitempty"`
}

// Active reports whether the pause holds now.
func (p Pause) Active(now time.Time) bool { return now.Before(p.Until) }

// Hold returns the hold that the pause is.
func (p Pause) Hold() *Hold {
	return &Hold{Cause: Paused, Detail: pausedPrefix + p.Reason, Until: p.Until, By: p.By}
}

// Pause returns the pause that a hold of cause Paused describes.
func (h Hold) Pause() Pause {
	return Pause{Until: h.Until, Reason: strings.TrimPrefix(h.Detail, pausedPrefix), By: h.By}
}

// Record returns the ConfigMap that holds p.
func (p Pause) Record(home Home) *applyv1.ConfigMapApplyConfiguration {
	data := map[string]string{
		"version": formatVersion,
		"until":   p.Until.UTC().Format(time.RFC3339),
		"reason":  p.Reason,
	}
	if p.By != "" {
		data["by"] = p.By
	}
	return applyv1.ConfigMap(home.PauseName(), home.Namespace).WithData(data)
}

// ReadPause decodes a pause record, which somebody may have written by hand.
func ReadPause(record *v1.ConfigMap, now time.Time) (Pause, error) {
	malformed := func(key, want string) (Pause, error) {
		return Pause{}, fmt.Errorf("ConfigMap %s/%s is malformed and pauses nothing: "+
			"data.%s is %.80q, want %s; run pause again, or resume",
			record.Namespace, record.Name, key, record.Data[key], want)
	}
	if !readableVersion(strings.TrimSpace(record.Data["version"])) {
		return malformed("version", formatVersion)
	}
	until, err := time.Parse(time.RFC3339, strings.TrimSpace(record.Data["until"]))
	if err != nil {
		return malformed("until", "an RFC 3339 time such as 2030-01-31T15:04:05Z")
	}
	if until.After(latestEnd(record, now)) {
		return malformed("until", fmt.Sprintf("a time at most %v after the record was written", LongestPause))
	}
	return Pause{Until: until, Reason: record.Data["reason"], By: record.Data["by"]}.tidy(), nil
}

// tidy gives a pause that was written by hand the form of one that the pause command writes.
func (p Pause) tidy() Pause {
	reason := truncate(strings.TrimSpace(p.Reason), LongestReason)
	return Pause{
		Until:  p.Until.UTC(),
		Reason: cmp.Or(reason, "no reason given"),
		By:     truncate(strings.TrimSpace(p.By), LongestName),
	}
}

func truncate(text string, characters int) string { return fmt.Sprintf("%.*s", characters, text) }

// latestEnd returns the latest time at which a record's pauses may end. It counts from the record's last write,
// because otherwise a pause with a far-off end would come into force a day before that end.
func latestEnd(record *v1.ConfigMap, now time.Time) time.Time {
	return lastWritten(record, now).Add(LongestPause + clockSlack)
}

func lastWritten(record *v1.ConfigMap, now time.Time) time.Time {
	var written time.Time
	for _, entry := range record.ManagedFields {
		if entry.Time != nil && entry.Time.After(written) {
			written = entry.Time.Time
		}
	}
	if written.IsZero() {
		return now
	}
	return written
}
