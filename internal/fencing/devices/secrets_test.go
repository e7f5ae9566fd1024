package devices

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

func TestASecretIsFollowedAndOutlastsAFailedRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		cluster := f.cluster
		device := f.device(redfishWith(systemURL + ", " + secretRef))
		expectLater := func(wantPassword, wantErr string) {
			t.Helper()
			time.Sleep(secretLifetime)
			got, err := device.driver.login(t.Context())
			if wantErr != "" {
				expectError(t, err, wantErr)
			}
			if got.password != wantPassword {
				t.Errorf("got the password %q (%v), want %q", got.password, err, wantPassword)
			}
		}

		cluster.err = errors.New("no answer")
		expectLater("", "the Secret metal3/login: no answer")
		cluster.err = nil
		expectLater("hunter2", "")
		cluster.setLogin("u", "rotated\n")
		expectLater("rotated", "")
		cluster.err = errors.New("no answer")
		expectLater("rotated", "")
		cluster.err = nil
		cluster.setLogin("u", "two\naction=reboot")
		expectLater("", "want the key password, with one line")
		cluster.setLogin("u", "mended")
		expectLater("mended", "")
		cluster.secret = nil
		expectLater("", "not found")
	})
}

func TestOneReadOfASecretServesAllItsDevices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFolder(t)
		file := f.load(repeat(40, "  n%[1]d: [{ipmi: {address: bmc-%[1]d, "+secretRef+"}}]\n"))
		for node := range file.Wiring().ByNode {
			_, err := file.Of(node)[0].driver.login(t.Context())
			must(t, err)
		}
		if f.cluster.requests != 1 {
			t.Errorf("got %d requests, want 1", f.cluster.requests)
		}
	})
}

func TestAnAgentGetsItsLoginFromASecretAndCannotShowIt(t *testing.T) {
	f := newFolder(t)
	device := f.script(`tee "$0.input"; exit 1`, secretRef)
	err := device.Set(t.Context(), power.Off, always)
	expectError(t, err, "password=***")
	if got := f.read("fence_test.input"); !strings.HasSuffix(got, "username=u\npassword=hunter2\n") {
		t.Errorf("got the input %q", got)
	}
}
