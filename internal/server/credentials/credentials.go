// Package credentials notices renewed kubeconfigs. client-go never reloads a
// certificate that is embedded in one.
package credentials

import (
	"bytes"
	"context"
	"os"
	"time"

	"k8s.io/klog/v2"
)

// Polling by path sees a write, a rename and a swapped symlink alike, on any file system.
const pollInterval = 500 * time.Millisecond

// Baseline is what some kubeconfigs held at one moment.
type Baseline struct {
	files []*watchedFile
}

// ReadBaseline must come before the kubeconfigs are loaded, or a renewal in
// between is never noticed.
func ReadBaseline(paths []string) Baseline {
	var b Baseline
	for _, path := range paths {
		// Reading a pipe would leave nothing to load.
		if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
			b.files = append(b.files, watch(path))
		}
	}
	return b
}

// Change is a renewed kubeconfig.
type Change struct {
	Path string
	// NeedsRemount says that Path still shows the old file, and will until the container is started again.
	NeedsRemount bool
}

// AwaitChange returns the first of the kubeconfigs whose content differs from
// the baseline, and is complete and usable, or whose mount has gone stale. Other
// content is logged once and waited out. The only error is that of ctx.
func (b Baseline) AwaitChange(ctx context.Context) (Change, error) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return Change{}, ctx.Err()
		case <-ticker.C:
		}
		for _, file := range b.files {
			if file.renewed(klog.FromContext(ctx)) {
				return Change{Path: file.path}, nil
			}
			if file.needsRemount(klog.FromContext(ctx)) {
				return Change{Path: file.path, NeedsRemount: true}, nil
			}
		}
	}
}

type watchedFile struct {
	path     string
	original []byte
	shape    shape
	mount    *fileMount // nil unless the file is mounted on its own
	previous []byte     // at the last poll
	reported bool       // previous was logged as unusable
}

func watch(path string) *watchedFile {
	// $KUBECONFIG may name a file that does not exist: that is empty content.
	content, _ := os.ReadFile(path)
	return &watchedFile{path: path, original: content, previous: content, shape: shapeOf(path, content), mount: mountAt(path)}
}

func (f *watchedFile) needsRemount(logger klog.Logger) bool {
	if f.mount == nil {
		return false
	}
	since, detached := f.mount.detached(time.Now())
	if !detached {
		return false
	}
	if since == 0 {
		logger.Info("The mounted kubeconfig was replaced or removed on the host; exiting soon", "path", f.path, "within", remountDelay)
	}
	// Credentials that have expired are not worth waiting with.
	return since >= remountDelay || f.shape.admits(f.path, f.original) != nil
}

func (f *watchedFile) renewed(logger klog.Logger) bool {
	content, err := os.ReadFile(f.path)
	if !bytes.Equal(content, f.previous) {
		// The writer may not be done: a token cut short still parses.
		f.previous, f.reported = content, false
		return false
	}
	if bytes.Equal(content, f.original) {
		return false
	}
	if err == nil {
		err = f.shape.admits(f.path, content)
	}
	if err != nil && !f.reported {
		f.reported = true
		logger.Error(err, "The kubeconfig changed but is not usable; keeping the old credentials", "path", f.path)
	}
	return err == nil
}
