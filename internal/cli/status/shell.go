package status

import (
	"cmp"
	"slices"
	"strings"
)

// Shell is how the operator has called us. A command that we suggest must reach the same cluster and the same manager,
// since another cluster may have nodes of the same names.
type Shell struct {
	// Program is such as "kubectl node-lifecycle".
	Program string
	// ClusterFlags choose the cluster, and ManagerFlags the manager in it.
	ClusterFlags, ManagerFlags []string
}

// Manager returns the words of one of our commands.
func (s Shell) Manager(args ...string) []string {
	program := strings.Fields(cmp.Or(s.Program, "node-lifecycle-manager"))
	return slices.Concat(program, args, s.ClusterFlags, s.ManagerFlags)
}

// Kubectl returns the words of a command of kubectl.
func (s Shell) Kubectl(args ...string) []string {
	return slices.Concat([]string{"kubectl"}, args, s.ClusterFlags)
}
