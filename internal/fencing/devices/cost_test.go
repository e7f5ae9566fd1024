package devices

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// allocations counts the objects that work allocates. Unlike time, that does not depend on the machine.
func allocations(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs
}

func TestAnUnchangedFileIsNotParsedAgain(t *testing.T) {
	nodes := repeat(1000, "  n%[1]d: [{agent: {command: x%[1]d}}]\n")
	for name, last := range map[string]string{
		"wholly bad":              "  a: [",
		"a missing password file": "  a: [{agent: {command: x, passwordFile: missing}}]",
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFolder(t)
			next := follow(t, f.writeNodes(goodNode))
			next()
			f.writeNodes(nodes + last)
			parsing := allocations(func() { next() })
			if idling := allocations(func() { time.Sleep(time.Minute) }); idling > parsing {
				t.Errorf("%s: an idle minute took %d allocations, and parsing %d", name, idling, parsing)
			}
		})
	}
}

func TestACAFileIsParsedOnceForAllItsUsers(t *testing.T) {
	const users = 200
	f := newFolder(t)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: startBMC(t, answerOn).Certificate().Raw})
	bundle := f.write("bundle", strings.Repeat(string(certificate), 150))
	for _, link := range strings.Fields(repeat(users, "link-%d ")) {
		must(t, os.Symlink(bundle, filepath.Join(f.dir, link)))
	}
	cost := func(count int, caFile string) uint64 {
		nodes := repeat(count, "  n%[1]d: [{redfish: {url: https://b/Systems/%[1]d, caFile: "+caFile+"}}]\n")
		return allocations(func() {
			if bad := f.load(nodes).BadEntries(); len(bad) > 0 {
				t.Fatal(bad)
			}
		})
	}
	one := cost(1, "bundle")
	for _, caFile := range []string{"bundle", "link-%[1]d"} {
		if all := cost(users, caFile); all > 10*one {
			t.Errorf("%s: %d users took %d allocations, and one %d", caFile, users, all, one)
		}
	}
}

func TestAnAliasOfManyPlugsCostsLittle(t *testing.T) {
	const maxBytes = 200 << 20
	entry := agentWith("plug: '" + repeat(15, "%d,") + "15', zone: " + strings.Repeat("z", 4000))
	nodes := "  a: &a [" + entry + "]\n" + repeat(1000, "  n%d: *a\n")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	newFolder(t).load(nodes)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > maxBytes {
		t.Errorf("it allocated %d MiB", allocated>>20)
	}
}
