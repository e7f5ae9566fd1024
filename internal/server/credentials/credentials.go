// Package credentials notices renewed kubeconfigs, so that the manager can start again with them.
// client-go never reloads a certificate that is embedded in a kubeconfig.
package credentials

import (
	"bytes"
	"context"
	"os"
	"time"

	"k8s.io/klog/v2"
)

// pollInterval is how often each file is read. Unlike inotify, polling by path sees a write, a rename
// and a swapped symlink alike, on any file system.
const pollInterval = 500 * time.Millisecond

// Baseline is what some kubeconfigs held at one moment.
type Baseline struct {
	files []*watchedFile
}

// ReadBaseline must be called before the kubeconfigs are loaded, or a renewal in between is never noticed.
func ReadBaseline(paths []string) Baseline {
	var b Baseline
	for _, path := range paths {
		// To read a pipe would leave nothing in it to load.
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			continue
		}
		b.files = append(b.files, newWatchedFile(path))
	}
	return b
}

// Change is a renewed kubeconfig.
type Change struct {
	Path string
	// NeedsRemount says that Path still shows the old file, and will until the container is started again.
	NeedsRemount bool
}

// AwaitChange waits until one of the kubeconfigs has new content that is complete and usable, or until
// its mount has gone stale. Content that is not usable is logged once. The only error is that of ctx.
func (b Baseline) AwaitChange(ctx context.Context) (Change, error) {
	logger := klog.FromContext(ctx)
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return Change{}, ctx.Err()
		case <-ticker.C:
		}
		for _, file := range b.files {
			if change, changed := file.poll(logger); changed {
				return change, nil
			}
		}
	}
}

// watchedFile is one kubeconfig that is polled for a renewal.
type watchedFile struct {
	path string
	// original is the content in the baseline, and required is what a successor must match it in.
	original []byte
	required requirements
	// mount is nil unless the file is mounted on its own.
	mount *fileMount
	// previous is the content at the last poll, and logged says that it was logged as unusable.
	previous []byte
	logged   bool
}

func newWatchedFile(path string) *watchedFile {
	// $KUBECONFIG may name a file that does not exist, which counts as empty.
	content, _ := os.ReadFile(path)
	return &watchedFile{
		path:     path,
		original: content,
		required: requirementsOf(path, content),
		mount:    mountAt(path),
		previous: content,
	}
}

func (f *watchedFile) poll(logger klog.Logger) (change Change, changed bool) {
	renewed := f.pollContent(logger)
	if renewed {
		return Change{Path: f.path}, true
	}
	stale := f.pollMount(logger)
	if stale {
		return Change{Path: f.path, NeedsRemount: true}, true
	}
	return Change{}, false
}

// pollContent reports whether the file has new, usable content that is the same as at the last poll.
func (f *watchedFile) pollContent(logger klog.Logger) bool {
	content, err := os.ReadFile(f.path)
	if !bytes.Equal(content, f.previous) {
		// The writer may not be done, and a token that is cut short still parses.
		f.previous = content
		f.logged = false
		return false
	}
	if bytes.Equal(content, f.original) {
		return false
	}
	if err == nil {
		err = f.required.check(f.path, content)
	}
	if err == nil {
		return true
	}
	if !f.logged {
		f.logged = true
		logger.Error(err, "The kubeconfig changed but is not usable; keeping the old credentials", "path", f.path)
	}
	return false
}

// pollMount reports whether it is time to exit because the host has replaced the mounted file.
func (f *watchedFile) pollMount(logger klog.Logger) bool {
	if f.mount == nil {
		return false
	}
	detachedFor, detached := f.mount.poll(time.Now())
	if !detached {
		return false
	}
	if detachedFor == 0 {
		logger.Info("The mounted kubeconfig was replaced or removed on the host; exiting soon",
			"path", f.path, "within", remountDelay)
	}
	// Credentials that have expired are not worth waiting with.
	expired := f.required.check(f.path, f.original) != nil
	return expired || detachedFor >= remountDelay
}
