package buildinfo

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestRecordedVersion(t *testing.T) {
	for want, info := range map[string]*debug.BuildInfo{
		"v1.2.3": {Main: debug.Module{Version: "v1.2.3"}},
		"devel":  {Main: debug.Module{Version: "(devel)"}},
		"devel-0123456789ab+dirty": {Settings: []debug.BuildSetting{
			{Key: "vcs.revision", Value: "0123456789abcdef0123"}, {Key: "vcs.modified", Value: "true"},
		}},
	} {
		if got := recordedVersion(info); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestReleaseVersionWins(t *testing.T) {
	version = "v9.9.9"
	t.Cleanup(func() { version = "" })
	if got := String(); !strings.HasPrefix(got, "node-lifecycle-manager v9.9.9 (go") {
		t.Errorf("got %q", got)
	}
}
