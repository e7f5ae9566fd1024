package credentials

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStaleMountEndsTheWait(t *testing.T) {
	const (
		source = "/etc/kubernetes/controller-manager.conf"
		never  = time.Hour
	)
	for name, test := range map[string]struct {
		lifetime time.Duration
		sources  []string // ten seconds apart
		want     time.Duration
	}{
		"renamed over":               {2 * never, []string{source + "//deleted"}, 10*time.Second + remountDelay},
		"moved aside":                {2 * never, []string{source + ".bak"}, 10*time.Second + remountDelay},
		"moved aside and back":       {2 * never, []string{source + ".bak", source}, never},
		"renamed over, then expired": {20 * time.Second, []string{source + "//deleted"}, 20 * time.Second},
		"expired, but still there":   {20 * time.Second, nil, never},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir, err := filepath.EvalSymlinks(t.TempDir())
				must(t, err)
				path := filepath.Join(dir, "kube config")
				write(t, path, kubeconfig(t, test.lifetime))
				defer func(original string) { mountTable = original }(mountTable)
				mountTable = filepath.Join(dir, "mountinfo")
				mount := func(source string) {
					const line = "2 1 8:0 %s %s ro - ext4 /dev/sda rw\n"
					point := strings.ReplaceAll(path, " ", `\040`)
					table := fmt.Appendf(nil, line+line+line, "/covered", point, source, point, "/other", dir)
					write(t, mountTable, table)
				}
				mount(source)
				baseline := ReadBaseline([]string{path})
				began := time.Now()
				go func() {
					// Between two polls.
					time.Sleep(pollInterval / 2)
					for _, source := range test.sources {
						time.Sleep(10 * time.Second)
						mount(source)
					}
				}()
				ctx, cancel := context.WithTimeout(t.Context(), never)
				defer cancel()
				change, _ := baseline.AwaitChange(ctx)
				took := time.Since(began).Truncate(time.Second)
				wantRemount := test.want != never
				if took != test.want || change.NeedsRemount != wantRemount {
					t.Errorf("got %+v after %v, want the wait to last %v", change, took, test.want)
				}
			})
		})
	}
}
