package main

import (
	"context"
	"time"
)

const retryInterval = 300 * time.Millisecond

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// retry repeats the soak's own requests through the faults that it causes. It returns the last attempt's error.
func retry(ctx context.Context, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if timedOut := sleep(ctx, retryInterval); timedOut != nil {
			return err
		}
	}
}
