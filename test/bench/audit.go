package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

// auditPolicy logs all that the subjects ask for, but their watches. Each subject is a user of its own name.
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

func (r request) isDelete() bool { return r.verb == "delete" }

// announcesNode is true of an event about a node, which goes to the default namespace.
func (r request) announcesNode() bool {
	return r.resource == "events" && r.namespace == metav1.NamespaceDefault
}

// isAboutPod is false of a list of one node's pods, which is a request about that node.
func (r request) isAboutPod() bool { return r.resource == "pods" && r.verb != "list" }

func (r request) isAboutNode() bool { return !r.isAboutPod() && r.resource != "events" }

func count(requests []request, matches func(request) bool) float64 {
	n := 0.0
	for _, r := range requests {
		if matches(r) {
			n++
		}
	}
	return n
}

// auditLog counts requests where they arrive, with no proxy in their way.
type auditLog struct {
	path       string
	policyPath string
	// requests are those in the first bytesRead bytes of the file.
	requests  []request
	bytesRead int64
}

func newAuditLog(dir string) (*auditLog, error) {
	a := &auditLog{path: filepath.Join(dir, "audit.log"), policyPath: filepath.Join(dir, "policy.yaml")}
	return a, os.WriteFile(a.policyPath, []byte(auditPolicy), 0o600)
}

// apiServerFlags make an API server write the log, and never rotate it.
func (a *auditLog) apiServerFlags() []string {
	return []string{"--audit-policy-file=" + a.policyPath, "--audit-log-path=" + a.path, "--audit-log-maxsize=10000"}
}

// since returns the requests of a subject that arrived at t or later.
func (a *auditLog) since(s subject, t time.Time) ([]request, error) {
	if err := a.catchUp(); err != nil {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	var requests []request
	for _, r := range a.requests {
		if r.by == s && !r.at.Before(t) {
			requests = append(requests, r)
		}
	}
	return requests, nil
}

// catchUp takes in the lines that the API server has written since the last call.
func (a *auditLog) catchUp() error {
	unread, err := readFrom(a.path, a.bytesRead)
	if err != nil {
		return err
	}
	for line := range bytes.Lines(unread) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // The API server is still writing this line.
		}
		a.bytesRead += int64(len(line))
		var event auditv1.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return err
		}
		if isHousekeeping(event.ObjectRef) {
			continue
		}
		a.requests = append(a.requests, request{
			by:        subject(event.User.Username),
			at:        event.RequestReceivedTimestamp.Time,
			verb:      event.Verb,
			resource:  event.ObjectRef.Resource,
			namespace: event.ObjectRef.Namespace,
		})
	}
	return nil
}

func readFrom(path string, offset int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, err
	}
	return io.ReadAll(file)
}

// isHousekeeping is true of the requests that a controller makes however healthy the cluster is.
func isHousekeeping(object *auditv1.ObjectReference) bool {
	if object == nil {
		return true // Discovery names no object.
	}
	readsPolicies := object.Resource == harness.Policies.Resource && object.Subresource == ""
	reviewsAccess := object.APIGroup == authorizationv1.GroupName || object.APIGroup == authenticationv1.GroupName
	// The leader's Lease and the status and pause records are in kube-system.
	keepsRecords := object.Namespace == metav1.NamespaceSystem && object.Resource != "events"
	return readsPolicies || reviewsAccess || keepsRecords
}
