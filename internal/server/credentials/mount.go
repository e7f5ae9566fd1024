package credentials

import (
	"os"
	"path/filepath"
	"strings"
	"time"
)

// remountDelay lets someone who removed a kubeconfig write the next one. A container
// runtime that finds nothing to mount creates a folder there, which is then in the way.
const remountDelay = 30 * time.Second

// mountTable is Linux's list of this process's mounts. Elsewhere nothing counts as mounted.
var mountTable = "/proc/self/mountinfo"

// fileMount is a kubeconfig that is mounted on its own, as in the static pod. Such a
// mount keeps showing the old file after another has taken its name on the host.
type fileMount struct {
	point      string
	source     string
	detachedAt time.Time
}

// mountAt returns nil unless path is itself a mount point.
func mountAt(path string) *fileMount {
	point, err := filepath.Abs(path)
	if err == nil {
		point, err = filepath.EvalSymlinks(point)
	}
	if err != nil {
		return nil
	}
	if source := sourceOf(point); source != "" {
		return &fileMount{point: point, source: source}
	}
	return nil
}

// detached reports whether the file has lost its name on the host, and for how long.
// The link count would not do: it misses a file that was moved aside as a backup.
func (m *fileMount) detached(now time.Time) (since time.Duration, detached bool) {
	if source := sourceOf(m.point); source == "" || source == m.source {
		m.detachedAt = time.Time{}
		return 0, false
	}
	if m.detachedAt.IsZero() {
		m.detachedAt = now
	}
	return now.Sub(m.detachedAt), true
}

// sourceOf returns the present name of what is mounted at point, or "" if it cannot
// tell. The kernel follows renames, and appends "//deleted" once the name is gone.
func sourceOf(point string) (source string) {
	const sourceField, pointField = 3, 4
	table, _ := os.ReadFile(mountTable)
	point = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(point)
	for line := range strings.Lines(string(table)) {
		// A later mount covers an earlier one.
		if fields := strings.Split(line, " "); len(fields) > pointField && fields[pointField] == point {
			source = fields[sourceField]
		}
	}
	return source
}
