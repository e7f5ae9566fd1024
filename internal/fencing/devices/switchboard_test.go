package devices

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// follow opens a file and follows it. It returns a function that lets some time pass, and gives the one wiring that
// was delivered meanwhile. The test must be in a synctest bubble.
func follow(t *testing.T, path string) func() power.Wiring {
	board := Open(path, nil)
	deliveries := make(chan power.Wiring, 100)
	go board.Follow(t.Context(), func(wiring power.Wiring) { deliveries <- wiring })
	return func() power.Wiring {
		t.Helper()
		time.Sleep(5 * time.Second)
		synctest.Wait()
		if len(deliveries) != 1 {
			t.Fatalf("got %d deliveries, want 1", len(deliveries))
		}
		return <-deliveries
	}
}

func TestTheLastGoodFileStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		next := follow(t, filepath.Join(f.dir, "devices.yaml"))
		expectError(t, next().Err, "no such file")

		f.writeNodes("  a: [")
		expectError(t, next().Err, "line 4")

		f.writeNodes(goodNode)
		if got := next(); got.Err != nil || len(got.ByNode) != 1 {
			t.Errorf("with a good file: got %+v", got)
		}

		f.writeNodes("  a: [")
		if got := next(); got.Err == nil || len(got.ByNode) != 1 {
			t.Errorf("with a bad file after a good one: got %+v", got)
		}
	})
}

func TestAnEntryIsBadOnlyWhileItsPasswordFileIsMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		next := follow(t, f.writeNodes("  a: [{agent: {command: x, passwordFile: late}}]"+goodNode))
		expectBad := func() {
			t.Helper()
			got := next()
			if got.Err != nil || len(got.ByNode) != 1 || !strings.Contains(got.BadEntries["a"], "no such file") {
				t.Errorf("without the password file: got %+v", got)
			}
		}
		expectBad()

		passwordFile := f.write("late", "secret")
		if got := next(); len(got.ByNode) != 2 || len(got.BadEntries) != 0 {
			t.Errorf("with the password file: got %+v", got)
		}

		must(t, os.Remove(passwordFile))
		expectBad()
	})
}

func TestSwitchRefusesOtherDevicesThanTheWantedOnes(t *testing.T) {
	board := Open(newFolder(t).writeNodes(goodNode), nil)
	expectError(t, board.Switch(t.Context(), "good", []power.Device{{ID: "other"}}, power.Off, always), "changed")
	expectError(t, board.Switch(t.Context(), "unlisted", nil, power.Off, always), "changed")
}
