package check

import "context"

const applyFencingRBAC = "Apply manifests/rbac-fencing.yaml."

func (c *checker) checkFencing(context.Context) Findings { return nil }
