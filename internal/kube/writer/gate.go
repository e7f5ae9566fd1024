package writer

import (
	"errors"
	"net/http"
)

var errNotLeading = errors.New("this process may have lost its Lease")

// Gate wraps a transport so that no write starts unless mayWrite agrees. It sits as close to the wire as we can
// get, because a process can be suspended at any point.
func Gate(next http.RoundTripper, mayWrite func() bool) http.RoundTripper {
	return gate{next: next, mayWrite: mayWrite}
}

type gate struct {
	next     http.RoundTripper
	mayWrite func() bool
}

func (g gate) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || g.mayWrite() {
		return g.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, errNotLeading
}
