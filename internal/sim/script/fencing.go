package script

import "github.com/node-lifecycle-manager/node-lifecycle-manager/internal/sim"

type fencingStage struct{}

func newFencingStage(*sim.World) fencingStage { return fencingStage{} }

var fencingVerbs = map[string]verb{}

var jobNames []string
