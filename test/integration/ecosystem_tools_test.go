//go:build ecosystem

package integration

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/objects"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/process"
)

func TestEcosystemKubectlRunsItAsAPlugin(t *testing.T) {
	c := newCluster(t)
	term := c.newTerminal()
	term.run(fmt.Sprintf("ln -s %q bin/kubectl-node_lifecycle", binary))
	term.run(fmt.Sprintf("ln -s %q bin/kubectl_complete-node_lifecycle", binary))
	silence(c.addNodes("a", 3)[0])
	c.startManager()
	c.awaitOverview("a-0")

	expectMentions(t, term.run("kubectl node-lifecycle status --help"), "kubectl node-lifecycle status")
	expectMentions(t, term.run(`kubectl node-lifecycle status a-0 --context="$(kubectl config current-context)" -o yaml`),
		"name: a-0")
	expectMentions(t, term.run("kubectl node-lifecycle status --exit-code || echo exit $?"), "exit 2")
	expectMentions(t, term.run("kubectl __complete node-lifecycle history a-"), "a-2")
	expectMentions(t, term.refuse("kubectl node-lifecycle history --as=visitor"), `"visitor" cannot`)
}

func TestEcosystemTheRehearsalWithKWOKLosesARack(t *testing.T) {
	c := newCluster(t)
	term := c.newTerminal()
	term.run(term.documented("rehearsal.md", "Set up"))
	power := func(rack int) *process.Process {
		script := fmt.Sprintf("RACK=%d; exec %s", rack, term.documented("rehearsal.md", "Power a rack"))
		started, err := process.Start(term.command(script), t.TempDir())
		must(t, err)
		return c.adopt(started, nil).Process
	}
	doomed := power(1)
	power(2)
	c.pods.becomes("kwok-1-a", objects.PodReady)
	c.pods.becomes("kwok-2-a", objects.PodReady)
	c.startManager()
	c.nodes.becomes("kwok-1-a", objects.Not(objects.HasTaint(notReady, noSchedule)))

	doomed.Kill()
	for _, name := range []string{"kwok-1-a", "kwok-1-b", "kwok-1-c"} {
		c.nodes.ever(name, objects.Unknown)
		c.pods.ever(name, objects.Terminating)
	}
	power(1)
	c.nodes.becomes("kwok-1-a", objects.Not(objects.HasNoExecute))
	c.awaitGone("kwok-1-a")
	c.nodes.never("kwok-2-a", objects.Unknown)
	c.pods.never("kwok-2-a", objects.Terminating)
	eventually(t, "history has the eviction", func() bool {
		return strings.Contains(c.succeed("history", "-l", "kwok-rack=1"), "default/kwok-1-b")
	})

	term.run(term.documented("rehearsal.md", "Clean up"))
	expectEqual(t, "what is left", "", term.run("kubectl get pods,nodes -o name"))
}

// installFromGit commits the working tree to a repository of its own, which stands in for the module's URL.
// A module cache of its own, fed by the user's, keeps that version out of the user's.
const installFromGit = `
module=$(GOWORK=off go -C "$ROOT" list -m)
GOWORK=off go -C "$ROOT" mod download
git init -q --bare repository
(
	export GIT_DIR=$PWD/repository GIT_WORK_TREE=$ROOT
	git add -A && git -c user.name=test -c user.email=test@localhost commit -qm test && git tag v0.9.9
)
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$PWD/repository.insteadOf
export GIT_CONFIG_VALUE_0=https://$module GIT_ALLOW_PROTOCOL=file
export GOPROXY=file://$(go env GOMODCACHE)/cache/download GONOPROXY=$module GOSUMDB=off GOFLAGS='-modcacherw -trimpath'
GOMODCACHE=$PWD/modules go install "$module/cmd/node-lifecycle-manager@v0.9.9"`

const unpackDist = `
make -C "$ROOT" dist ARCHES=` + runtime.GOARCH + ` VERSION=v0.9.9 DIST="$PWD/dist"
tar -xzf dist/*.tar.gz -C bin --strip-components=1`

// It is not parallel: the first build takes minutes of CPU, which would upset the timing of other tests.
func TestEcosystemEachWayToGetTheBinaryMarksANode(t *testing.T) {
	for name, script := range map[string]string{"go install": installFromGit, "make dist": unpackDist} {
		t.Run(name, func(t *testing.T) {
			c := openCluster(t)
			term := c.newTerminal()
			term.run(script)
			expectMentions(t, term.run("node-lifecycle-manager --version"), "node-lifecycle-manager v0.9.9 ")

			kubelets := c.addNodes("a", 2)
			installed := harness.Binary(term.path("bin/node-lifecycle-manager"))
			args := []string{"--kubeconfig=" + c.kubeconfig(c.managerIdentity()), "--secure-port=0"}
			started, err := installed.Start(t.TempDir(), append(args, shortTimings...)...)
			must(t, err)
			c.adopt(started, nil)
			c.awaitAdmitted(kubelets...)
			silence(kubelets[0])
			c.nodes.ever("a-0", objects.Unknown)
			c.nodes.never("a-1", objects.Unknown)
		})
	}
}
