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
	// point is the file's path for us, and source is the path on the host that it had at first.
	point  string
	source string
	// detachedAt is when the file was first seen to have lost that path.
	detachedAt time.Time
}

// mountAt returns nil unless path is itself a mount point.
func mountAt(path string) *fileMount {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil
	}
	point, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return nil
	}
	source := sourceOf(point)
	if source == "" {
		return nil
	}
	return &fileMount{point: point, source: source}
}

// poll reports whether the file has lost its name on the host, and for how long. The link count would
// not do, since it misses a file that was moved aside as a backup.
func (m *fileMount) poll(now time.Time) (detachedFor time.Duration, detached bool) {
	source := sourceOf(m.point)
	if source == "" || source == m.source {
		m.detachedAt = time.Time{}
		return 0, false
	}
	if m.detachedAt.IsZero() {
		m.detachedAt = now
	}
	return now.Sub(m.detachedAt), true
}

// mountTableEscapes spells a path as the mount table does.
var mountTableEscapes = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)

// sourceOf returns the present name of what is mounted at point, or "" if it cannot tell. The kernel
// follows renames, and appends "//deleted" once the name is gone.
func sourceOf(point string) string {
	const (
		sourceField = 3
		pointField  = 4
	)
	table, err := os.ReadFile(mountTable)
	if err != nil {
		return ""
	}
	escapedPoint := mountTableEscapes.Replace(point)
	source := ""
	for line := range strings.Lines(string(table)) {
		fields := strings.Split(line, " ")
		// The last match counts, since a later mount covers an earlier one.
		if len(fields) > pointField && fields[pointField] == escapedPoint {
			source = fields[sourceField]
		}
	}
	return source
}
