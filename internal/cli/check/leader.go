package check

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy/flagsettings"
)

// maxLeaderSilence is the age of a status record beyond which its writer is not taken to run.
const maxLeaderSilence = 3 * records.Refresh

// readRunningLeader returns nil unless a manager has written its status lately. A dry run is another process
// than the leader, with flags and devices of its own.
func (c *checker) readRunningLeader(ctx context.Context) *records.Status {
	if c.opts.DryRun {
		return nil
	}
	status := c.readLeaderStatus(ctx)
	if c.clock.Now().Sub(status.Updated) > maxLeaderSilence {
		return nil
	}
	return &status
}

// adoptLeadersFlags gives each flag that was not set the leader's value, and says whose flags are checked.
func (c *checker) adoptLeadersFlags(flags *pflag.FlagSet) Finding {
	if c.leader == nil || c.leader.Settings == (records.Settings{}) {
		return pass("checking the flags given here, and defaults for the rest; none were read from a running manager")
	}
	before := map[string]string{}
	flags.VisitAll(func(flag *pflag.Flag) { before[flag.Name] = flag.Value.String() })
	if err := flagsettings.Adopt(flags, c.leader.Settings); err != nil {
		return unknown("cannot take over the running manager's flags: %v", err).
			remedy("Run the `check` of the same version as the manager.")
	}
	var adopted []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if value := flag.Value.String(); value != before[flag.Name] {
			adopted = append(adopted, "--"+flag.Name+"="+value)
		}
	})
	const origin = "checking the running manager's settings, except for flags given here"
	if len(adopted) == 0 {
		return pass(origin)
	}
	return pass("%s: %s", origin, strings.Join(adopted, " "))
}
