package leases

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/url"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	listTimeout = 30 * time.Second
	// A watch request lasts between shortestWatch and twice that, as client-go's do.
	shortestWatch = 5 * time.Minute
	// A failure is tried again after retryDelay to twice that. A longer wait would delay a failover after an outage.
	retryDelay = time.Second
)

// Source is a collection of objects, of which T has the few fields that we need. client-go's reflector would
// need the whole types.
type Source[T any] struct {
	REST  rest.Interface
	Path  string
	Query url.Values
	// MayBeStale lets a list come from the API server's cache. Otherwise it is a consistent read.
	MayBeStale bool
}

// Event is a complete list, or the change of one object.
type Event[T any] struct {
	Objects        []T
	Complete, Gone bool
}

// Follow delivers a list, and then each change in order, until ctx ends. It retries every failure.
func (s Source[T]) Follow(ctx context.Context, deliver func(Event[T]), failed func(error)) {
	var version string
	for ctx.Err() == nil {
		var err error
		if version == "" {
			var items []T
			items, version, err = s.list(ctx)
			if err == nil {
				deliver(Event[T]{Objects: items, Complete: true})
			}
		}
		if err == nil {
			version, err = s.watch(ctx, version, deliver)
		}
		if err != nil && ctx.Err() == nil {
			failed(err)
			// A list costs little more than to resume, and says at once that all is well again.
			version = ""
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryDelay + rand.N(retryDelay)):
		}
	}
}

func (s Source[T]) request() *rest.Request {
	request := s.REST.Get().AbsPath(s.Path).SetHeader("Accept", jsonType).MaxRetries(0)
	for name := range s.Query {
		request.Param(name, s.Query.Get(name))
	}
	return request
}

func (s Source[T]) list(ctx context.Context) (items []T, version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	request := s.request()
	if s.MayBeStale {
		request.Param("resourceVersion", "0")
	}
	body, err := request.Stream(ctx)
	if err != nil {
		return nil, "", err
	}
	defer body.Close()

	// The items are decoded one by one, because a whole list of pods may be many megabytes.
	decoder := json.NewDecoder(body)
	if _, err := decoder.Token(); err != nil {
		return nil, "", err
	}
	var meta metav1.ListMeta
	for err == nil && decoder.More() {
		var key json.Token
		key, err = decoder.Token()
		switch {
		case err != nil:
		case key == "items":
			items, err = decodeItems[T](decoder)
		case key == "metadata":
			err = decoder.Decode(&meta)
		default:
			err = decoder.Decode(&json.RawMessage{})
		}
	}
	if err == nil {
		// A list that was cut short lacks its closing brace.
		_, err = decoder.Token()
	}
	if err != nil {
		return nil, "", err
	}
	return items, meta.ResourceVersion, nil
}

func decodeItems[T any](decoder *json.Decoder) ([]T, error) {
	opening, err := decoder.Token()
	if err != nil || opening == nil {
		return nil, err
	}
	var items []T
	for decoder.More() {
		var item T
		if err := decoder.Decode(&item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	_, err = decoder.Token()
	return items, err
}

// watch serves one watch request, and returns the version from which the next resumes.
func (s Source[T]) watch(ctx context.Context, version string, deliver func(Event[T])) (string, error) {
	lifetime := shortestWatch + rand.N(shortestWatch)
	ctx, cancel := context.WithTimeout(ctx, lifetime+listTimeout)
	defer cancel()
	body, err := s.request().Param("watch", "true").Param("resourceVersion", version).
		Param("allowWatchBookmarks", "true").Param("timeoutSeconds", strconv.Itoa(int(lifetime.Seconds()))).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer body.Close()

	decoder := json.NewDecoder(body)
	for {
		var event watchEvent
		err := decoder.Decode(&event)
		if errors.Is(err, io.EOF) {
			return version, nil
		}
		if err != nil {
			return "", err
		}
		var header struct{ Metadata metav1.ListMeta }
		var object T
		if event.Type == "ERROR" {
			return "", statusError(event.Object)
		}
		if err := errors.Join(json.Unmarshal(event.Object, &header), json.Unmarshal(event.Object, &object)); err != nil {
			return "", err
		}
		version = header.Metadata.ResourceVersion
		if event.Type != "BOOKMARK" {
			deliver(Event[T]{Objects: []T{object}, Gone: event.Type == "DELETED"})
		}
	}
}

type watchEvent struct {
	Type   string
	Object json.RawMessage
}

func statusError(text []byte) error {
	var status metav1.Status
	if err := json.Unmarshal(text, &status); err != nil {
		return err
	}
	return &apierrors.StatusError{ErrStatus: status}
}
