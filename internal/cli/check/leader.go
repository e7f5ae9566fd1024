package check

import (
	"context"
	"strings"

	"github.com/spf13/pflag"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api/records"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy/flagsettings"
)

// readRunningLeader returns nil unless a manager leads, and has written its status. A dry run is another process
// than the leader, with flags and devices of its own.
func (c *checker) readRunningLeader(ctx context.Context) *records.Status {
	if c.opts.DryRun {
		return nil
	}
	report, err := c.reader.Read(ctx)
	if err != nil || !report.HasLeadersStatus() {
		return nil
	}
	return &report.Status
}

// adoptLeadersFlags gives each flag that was not set the leader's value, and says whose flags are checked.
func (c *checker) adoptLeadersFlags(flags *pflag.FlagSet) Finding {
	const ownFlags = "checking the flags given here, and defaults for the rest"
	if c.opts.DryRun {
		return pass(ownFlags)
	}
	if c.leader == nil || c.leader.Settings == (records.Settings{}) {
		return pass("no leading manager was found, so %s", ownFlags)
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
	const origin = "flags that are not given here are the running manager's"
	if len(adopted) == 0 {
		return pass(origin)
	}
	return pass("%s, which has %s", origin, strings.Join(adopted, " "))
}
