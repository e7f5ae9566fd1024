// Package buildinfo says which build of node-lifecycle-manager is running.
package buildinfo

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version is set by the release tool, with -ldflags -X.
var version string

// Version returns the version that the release tool has set. Failing that, it returns the one that Go
// has recorded: the module's after `go install`, or one made from the commit of a checkout. Failing
// that too, it returns "devel".
func Version() string {
	if version != "" {
		return version
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return recordedVersion(info)
}

// String returns the line that --version prints.
func String() string {
	return fmt.Sprintf("node-lifecycle-manager %s (%s, %s/%s)",
		Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func recordedVersion(info *debug.BuildInfo) string {
	module := info.Main.Version
	if module != "" && module != "(devel)" {
		return module
	}
	var commit, dirty string
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			commit = fmt.Sprintf("-%.12s", setting.Value)
		case setting.Key == "vcs.modified" && setting.Value == "true":
			dirty = "+dirty"
		}
	}
	return "devel" + commit + dirty
}
