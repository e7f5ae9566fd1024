package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  users: [` + stock + `, ` + ours + `, ` + withoutPolicies + `]
  verbs: [get, list, create, update, patch, delete, deletecollection]
`

// request is one that a subject made to the API server, watches and housekeeping aside.
type request struct {
	by                        subject
	at                        time.Time
	verb, resource, namespace string
}

func (r request) isWrite() bool { return r.verb != "get" && r.verb != "list" }

// auditLog counts requests where they arrive, with no proxy in their way.
type auditLog struct {
	path     string
	offset   int64
	requests []request
}

// newAuditLog also returns the flags that make an API server write the log.
func newAuditLog(dir string) (*auditLog, []string, error) {
	a, policy := &auditLog{path: filepath.Join(dir, "audit.log")}, filepath.Join(dir, "policy.yaml")
	flags := []string{"--audit-policy-file=" + policy, "--audit-log-path=" + a.path, "--audit-log-maxsize=10000"}
	return a, flags, os.WriteFile(policy, []byte(auditPolicy), 0o600)
}

func (a *auditLog) since(s subject, t time.Time) ([]request, error) {
	if err := a.readOn(); err != nil {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(a.requests), func(r request) bool { return r.by != s || r.at.Before(t) }), nil
}

func (a *auditLog) readOn() error {
	file, err := os.Open(a.path)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.NewSectionReader(file, a.offset, math.MaxInt64-a.offset))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	data = data[:bytes.LastIndexByte(data, '\n')+1]
	a.offset += int64(len(data))
	for line := range bytes.Lines(data) {
		var event auditv1.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return err
		}
		if object := event.ObjectRef; !isHousekeeping(object) {
			a.requests = append(a.requests,
				request{subject(event.User.Username), event.RequestReceivedTimestamp.Time, event.Verb, object.Resource, object.Namespace})
		}
	}
	return nil
}

// isHousekeeping covers discovery, leader election, the status and pause
// records, the list of policies, and reviews of access, which store nothing.
func isHousekeeping(object *auditv1.ObjectReference) bool {
	return object == nil || object.Resource == harness.Policies.Resource && object.Subresource == "" || object.APIGroup == "authorization.k8s.io" || object.APIGroup == "authentication.k8s.io" ||
		object.Namespace == metav1.NamespaceSystem && object.Resource != "events"
}

func count(requests []request, counts func(request) bool) float64 {
	n := 0.0
	for _, r := range requests {
		if counts(r) {
			n++
		}
	}
	return n
}
