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

// AwaitChange returns the first of the kubeconfigs whose content differs from
// that at the call, and is complete and usable. Other content is logged once
// and waited out. The only error is that of ctx.
func AwaitChange(ctx context.Context, paths []string) (changed string, err error) {
	files := make([]*watchedFile, len(paths))
	for i, path := range paths {
		files[i] = watch(path)
	}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-ticker.C:
		}
		for _, file := range files {
			if file.renewed(klog.FromContext(ctx)) {
				return file.path, nil
			}
		}
	}
}

type watchedFile struct {
	path     string
	original []byte
	shape    shape
	previous []byte // at the last poll
	reported bool   // previous was logged as unusable
}

func watch(path string) *watchedFile {
	// $KUBECONFIG may name a file that does not exist: that is empty content.
	content, _ := os.ReadFile(path)
	return &watchedFile{path: path, original: content, previous: content, shape: shapeOf(path, content)}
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
