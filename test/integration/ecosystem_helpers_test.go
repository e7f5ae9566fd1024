//go:build ecosystem

package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
)

// terminal is an administrator's shell in an empty folder. $ROOT is the checkout, and ./bin leads the PATH.
type terminal struct {
	t   *testing.T
	dir string
	env []string
}

func (c *cluster) newTerminal() terminal {
	c.t.Helper()
	root, err := controlplane.RepositoryRoot()
	must(c.t, err)
	dir := c.t.TempDir()
	bin := filepath.Join(dir, "bin")
	must(c.t, os.Mkdir(bin, 0o700))
	return terminal{t: c.t, dir: dir, env: append(os.Environ(),
		"ROOT="+root, "KUBECONFIG="+c.kubeconfig(c.cp.Config), "PATH="+bin+":"+os.Getenv("PATH"), "GOBIN="+bin,
		"KUBECACHEDIR="+dir, "HELM_CACHE_HOME="+dir, "HELM_CONFIG_HOME="+dir, "KWOK_WORKDIR="+dir)}
}

func (term terminal) path(name string) string { return filepath.Join(term.dir, name) }

func (term terminal) write(name, content string) {
	term.t.Helper()
	must(term.t, os.MkdirAll(filepath.Dir(term.path(name)), 0o700))
	must(term.t, os.WriteFile(term.path(name), []byte(content), 0o600))
}

func (term terminal) command(script string) *exec.Cmd {
	command := exec.CommandContext(term.t.Context(), "bash", "-eo", "pipefail", "-c", script)
	command.Dir = term.dir
	command.Env = term.env
	return command
}

// run returns the standard output of a script that must succeed.
func (term terminal) run(script string) string {
	term.t.Helper()
	var stderr strings.Builder
	command := term.command(script)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		term.t.Fatalf("%s: %v\n%s%s", script, err, stdout, &stderr)
	}
	return string(stdout)
}

// refuse returns all that a script prints which must fail.
func (term terminal) refuse(script string) string {
	term.t.Helper()
	printed, err := term.command(script).CombinedOutput()
	if err == nil {
		term.t.Fatalf("%s succeeded:\n%s", script, printed)
	}
	return string(printed)
}

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
}

// documented returns the first block of a page, in any language, that follows a heading.
func (term terminal) documented(page, heading string) string {
	term.t.Helper()
	_, section, found := strings.Cut(term.run(`cat "$ROOT/docs/`+page+`"`), "# "+heading+"\n")
	parts := strings.Split(section, "```")
	if !found || len(parts) < 3 {
		term.t.Fatalf("%s has no block under %q", page, heading)
	}
	_, block, _ := strings.Cut(parts[1], "\n")
	return block
}
