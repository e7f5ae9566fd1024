//go:build fencing

package devices

import (
	"fmt"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
)

func TestFencingSendsTheRealIPMIAgentAWrongPasswordOnlyTwice(t *testing.T) {
	f := newFolder(t)
	machine, err := bmc.StartIPMI(t.TempDir())
	must(t, err)
	t.Cleanup(machine.Stop)
	device := f.device(fmt.Sprintf(`{agent: {command: /usr/sbin/fence_ipmilan, passwordFile: password,
		parameters: {--ip: 127.0.0.1, --ipport: %d, --username: %s, --lanplus: "", --cipher: 3}}}`,
		machine.Port(), bmc.Username))

	device.Ask(t.Context())
	device.Ask(t.Context())
	expectError(t, device.Ask(t.Context()).Err, "refused twice")

	f.write("password", bmc.IPMIPassword)
	must(t, device.Set(t.Context(), power.Off, always))
	if got := device.Ask(t.Context()); got.State != power.Off {
		t.Errorf("got %+v, want Off", got)
	}
}
