package check

import (
	"context"
	"fmt"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/api"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/live"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/policy"
)

const repairCheck = "repair"

// checkRepair names each step that could not work. It finds nothing in a cluster without repair.
func (c *checker) checkRepair(ctx context.Context, x extras) Findings {
	var findings Findings
	backend := &live.Backend{Client: c.raw}
	repairing := x.policiesWhere(func(s *policy.NodeSettings) bool { return s.Repair != nil })
	for _, name := range repairing {
		settings, _ := x.policySet.Of(name)
		for i, step := range settings.Repair.Steps {
			// The checks of the devices speak for a reboot.
			if step.Action == api.Reboot {
				continue
			}
			where := fmt.Sprintf("policy %s, repair.steps[%d] (%s)", name, i, step.Action)
			problem, err := backend.CheckStep(ctx, step)
			switch {
			case err != nil:
				findings.add(repairCheck,
					unknown("%s: %v", where, err).remedy("Check again once the API server answers."))
			case problem != "":
				findings.add(repairCheck, fail("%s cannot work: %s", where, problem).remedy(applyRepairRBAC))
			default:
				findings.add(repairCheck, pass("%s has what it needs", where).asCaller())
			}
		}
	}
	return findings
}
