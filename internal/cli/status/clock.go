package status

import (
	"net/http"
	"sync/atomic"
	"time"
)

// dateResolution covers the Date header's whole seconds and an answer's way to us.
const dateResolution = 3 * time.Second

// Clock tells the API server's time, because the machine on which an operator
// types may be minutes off. The zero value tells the local time.
type Clock struct{ ahead atomic.Int64 }

// Now returns the time on the API server.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// Wrap has every answer through a transport set the clock.
func (c *Clock) Wrap(next http.RoundTripper) http.RoundTripper { return dateReader{c, next} }

type dateReader struct {
	clock *Clock
	next  http.RoundTripper
}

func (d dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		ahead := time.Until(date)
		if ahead.Abs() < dateResolution {
			ahead = 0
		}
		d.clock.ahead.Store(int64(ahead))
	}
	return response, nil
}
