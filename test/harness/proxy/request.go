package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// Request is the record of one request.
type Request struct {
	// At is when it reached the proxy.
	At time.Time
	// Verb is as in RBAC: get, list, watch, create, update, patch or delete.
	Verb string
	// Resource is as in RBAC, such as pods or pods/status. For other requests it is the path.
	Resource        string
	Namespace, Name string
	Query           url.Values
	UserAgent       string
	// Status is the HTTP status of the answer, and 0 while there is none.
	Status int
}

func (r Request) String() string {
	object := path.Join(r.Namespace, r.Name)
	return fmt.Sprintf("%s %s %s %s: %d", r.At.Format("15:04:05.000"), r.Verb, r.Resource, object, r.Status)
}

// requestParser reads a URL as the API server does.
var requestParser = request.RequestInfoFactory{
	APIPrefixes:          sets.NewString("api", "apis"),
	GrouplessAPIPrefixes: sets.NewString("api"),
}

func describe(r *http.Request) Request {
	record := Request{At: time.Now(), Verb: "get", Resource: r.URL.Path, Query: r.URL.Query(), UserAgent: r.UserAgent()}
	info, err := requestParser.NewRequestInfo(r)
	if err != nil || !info.IsResourceRequest {
		return record
	}
	record.Verb = info.Verb
	record.Resource = path.Join(info.Resource, info.Subresource)
	record.Namespace = info.Namespace
	record.Name = info.Name
	return record
}

// Match selects requests.
type Match func(Request) bool

// Everything matches all requests.
func Everything(Request) bool { return true }

// Writes matches the requests that change something.
func Writes(r Request) bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }

// Verb matches any of the verbs.
func Verb(verbs ...string) Match {
	return func(r Request) bool { return slices.Contains(verbs, r.Verb) }
}

// Resource matches any of the resources. A resource does not include its subresources.
func Resource(resources ...string) Match {
	return func(r Request) bool { return slices.Contains(resources, r.Resource) }
}

// Namespace matches requests within a namespace.
func Namespace(namespace string) Match {
	return func(r Request) bool { return r.Namespace == namespace }
}

// Name matches requests for one object.
func Name(name string) Match { return func(r Request) bool { return r.Name == name } }

// NamePrefix matches requests for the objects whose names begin alike.
func NamePrefix(prefix string) Match {
	return func(r Request) bool { return strings.HasPrefix(r.Name, prefix) }
}

// Not inverts a match.
func Not(match Match) Match { return func(r Request) bool { return !match(r) } }

// All matches what all of matches do.
func All(matches ...Match) Match {
	return func(r Request) bool {
		for _, match := range matches {
			if !match(r) {
				return false
			}
		}
		return true
	}
}
