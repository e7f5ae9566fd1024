package devices

import (
	"os"
	"regexp"
	"testing"
)

func TestTheSystemdUnitGivesDevicesWhatTheyNeed(t *testing.T) {
	unit, err := os.ReadFile("../../../manifests/systemd/node-lifecycle-manager.service")
	must(t, err)
	for need, line := range map[string]string{
		"password files that only root can read": `LoadCredential=fence:/`,
		"a start without such files":             `SetCredential=fence:.`,
		"sockets for ssh":                        `RestrictAddressFamilies=.*\bAF_UNIX\b`,
	} {
		if !regexp.MustCompile("(?m)^" + line).Match(unit) {
			t.Errorf("the unit does not allow for %s", need)
		}
	}
}
