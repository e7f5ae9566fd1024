package devices

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

const (
	maxAnswerBytes = 1 << 20
	maxRedirects   = 2
)

var (
	// errBMCDeclined is an answer from a BMC that let us in, but did not do what we asked.
	errBMCDeclined  = errors.New("the BMC declined")
	errOtherAddress = errors.New("the BMC points to another address")
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// redfishClient sends requests, and so the password, to one BMC and nowhere else, whatever links that BMC gives.
// Each request has its own connection and carries the password: a BMC has few sessions, and we must leak none.
type redfishClient struct {
	system   *url.URL
	username string
	password string
	tls      *tls.Config
	dial     dialFunc
}

// redfishResponse is an answer with a status of 2xx.
type redfishResponse struct {
	status   int
	location string
	body     []byte
}

func (c *redfishClient) get(ctx context.Context, link string) (redfishResponse, error) {
	request, err := c.newRequest(ctx, http.MethodGet, link, "")
	if err != nil {
		return redfishResponse{}, err
	}
	return c.send(request, c.dial)
}

// post sends nothing once allowed says no.
func (c *redfishClient) post(ctx context.Context, link, body string, allowed func() bool) (redfishResponse, error) {
	request, err := c.newRequest(ctx, http.MethodPost, link, body)
	if err != nil {
		return redfishResponse{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	return c.send(request, func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := c.dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return guardedConn{Conn: conn, allowed: allowed}, nil
	})
}

func (c *redfishClient) newRequest(ctx context.Context, method, link, body string) (*http.Request, error) {
	target, err := c.system.Parse(link)
	if err != nil || !sameOrigin(target, c.system) {
		return nil, errOtherAddress
	}
	request, err := http.NewRequestWithContext(ctx, method, target.String(), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("OData-Version", "4.0")
	if c.username != "" {
		request.SetBasicAuth(c.username, c.password)
	}
	return request, nil
}

func (c *redfishClient) send(request *http.Request, dial dialFunc) (redfishResponse, error) {
	client := http.Client{
		CheckRedirect: checkRedirect,
		Transport: &http.Transport{
			DialContext:     dial,
			TLSClientConfig: c.tls,
			// net/http lets a handshake outlive its request.
			TLSHandshakeTimeout:    askTimeout,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: maxAnswerBytes,
		},
	}
	response, err := client.Do(request)
	if err != nil {
		// The outer error only repeats the URL, which is the device's name.
		return redfishResponse{}, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		return redfishResponse{}, fmt.Errorf("%w: 401 Unauthorized", errLoginRefused)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerBytes))
	if err != nil {
		return redfishResponse{}, fmt.Errorf("reading an answer of at most %d MiB: %w", maxAnswerBytes>>20, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return redfishResponse{}, fmt.Errorf("%w: %d %s%s",
			errBMCDeclined, response.StatusCode, http.StatusText(response.StatusCode), parseOutcome(body).reason())
	}
	return redfishResponse{status: response.StatusCode, location: response.Header.Get("Location"), body: body}, nil
}

// checkRedirect allows only another spelling of the same request, as when iLO adds a slash.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	samePlace := sameOrigin(next.URL, first.URL) && canonicalPath(next.URL.Path) == canonicalPath(first.URL.Path)
	switch {
	case !samePlace:
		return errOtherAddress
	case next.Method != first.Method, len(earlier) > maxRedirects:
		return http.ErrUseLastResponse
	}
	return nil
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && portOf(a) == portOf(b)
}

func portOf(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "http":
		return "80"
	default:
		return "443"
	}
}

// guardedConn asks before each write, since a handshake can take seconds and the answer can change meanwhile.
type guardedConn struct {
	net.Conn
	allowed func() bool
}

func (c guardedConn) Write(data []byte) (int, error) {
	if !c.allowed() {
		return 0, errNotAllowed
	}
	return c.Conn.Write(data)
}
