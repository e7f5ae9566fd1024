package status

import (
	"net/http"
	"sync/atomic"
	"time"
)

// dateResolution covers the whole seconds of the Date header, and a response's way to us.
// A smaller difference between two clocks cannot be measured.
const dateResolution = 3 * time.Second

// Clock tells the API server's time, because the machine on which an operator types may be minutes
// off. The zero value tells the local time.
type Clock struct {
	// offset is how many nanoseconds the API server's clock is ahead of ours.
	offset atomic.Int64
}

// Now returns the time on the API server.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }

// Wrap returns a transport that sets the clock from the Date header of every response.
func (c *Clock) Wrap(next http.RoundTripper) http.RoundTripper {
	return dateReader{clock: c, next: next}
}

func (c *Clock) set(serverTime time.Time) {
	offset := time.Until(serverTime)
	if offset.Abs() < dateResolution {
		offset = 0
	}
	c.offset.Store(int64(offset))
}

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
		d.clock.set(date)
	}
	return response, nil
}
