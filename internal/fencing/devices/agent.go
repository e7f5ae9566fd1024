package devices

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

// exitOff is the exit code with which an agent's status says Off.
const exitOff = 2

// ipmiAgents are the names under which fence_ipmilan is installed.
var ipmiAgents = []string{
	"fence_ipmilan", "fence_ipmilanplus", "fence_idrac", "fence_ilo3", "fence_ilo4", "fence_ilo5", "fence_imm",
}

// agent is the driver for a ClusterLabs fence agent.
// The agent gets its options on standard input, where no other process can see them.
type agent struct {
	command     string
	parameters  parameters
	credentials credentials
	// trustOff is nil if the entry does not say.
	trustOff *bool
}

func readAgent(settings value, files *sideFiles) (driver, error) {
	fields, err := settings.fields("command", "parameters", "passwordFile", "secretRef", "trustOff")
	if err != nil {
		return nil, err
	}
	a := &agent{}
	a.command, err = readCommand(fields["command"])
	if err != nil {
		return nil, err
	}
	a.parameters, err = readParameters(fields["parameters"])
	if err != nil {
		return nil, err
	}
	a.credentials, err = readCredentials(fields, a.parameters.get("username"), files)
	if err != nil {
		return nil, err
	}
	if err := a.readTrustOff(fields["trustOff"]); err != nil {
		return nil, err
	}
	if len(a.plugs()) > maxPlugs {
		return nil, fields["parameters"].errorf("it is over the limit of %d plugs", maxPlugs)
	}
	return a, nil
}

// readCommand refuses arguments, which may hold a password. A path with a space in it is fine if it exists.
func readCommand(field value) (string, error) {
	command, err := field.text()
	if err != nil {
		return "", err
	}
	hasArguments := strings.ContainsAny(command, " \t") && !exists(command)
	if command == "" || hasArguments {
		return "", field.errorf("want the path of a fence agent alone; its options go under parameters")
	}
	return command, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// readOuterTrustOff reads a trustOff that stands beside the agent in an entry, and not within it.
func readOuterTrustOff(field value, driver driver) error {
	if field.isNull() {
		return nil
	}
	a, isAgent := driver.(*agent)
	if !isAgent {
		return field.errorf("only an agent takes this")
	}
	return a.readTrustOff(field)
}

func (a *agent) readTrustOff(field value) error {
	if field.isNull() {
		return nil
	}
	trustOff, err := field.boolean()
	if err != nil {
		return err
	}
	if a.trustOff != nil && *a.trustOff != trustOff {
		return field.errorf("it contradicts the trustOff within agent")
	}
	a.trustOff = &trustOff
	return nil
}

func (a *agent) isIPMI() bool { return slices.Contains(ipmiAgents, filepath.Base(a.command)) }

func (a *agent) name() string {
	name := filepath.Base(a.command)
	for _, parameter := range []string{"ip", "plug"} {
		if a.parameters.has(parameter) {
			name += fmt.Sprintf(" %s=%s", parameter, a.parameters.get(parameter))
		}
	}
	return name
}

func (a *agent) trustsOff() bool { return a.trustOff != nil && *a.trustOff }

func (a *agent) references() []reference { return []reference{a.credentials.passwordFile} }

func (a *agent) login(ctx context.Context) (login, error) {
	l, err := a.credentials.loginAt(ctx, cmp.Or(a.host(), a.command))
	if err != nil {
		return login{}, err
	}
	for _, p := range a.parameters {
		l.secrets = append(l.secrets, p.secrets()...)
	}
	return l, nil
}

// status takes no exit code alone for Off: Python also exits with 2 when it cannot start.
func (a *agent) status(ctx context.Context, login login) (reading, error) {
	result := a.run(ctx, "status", login)
	switch {
	case result.exitCode == exitOff && result.saysOff():
		return reading{state: power.Off}, nil
	case result.err != nil:
		return reading{}, a.explain(result)
	case result.saysOff():
		return reading{}, errors.New("it prints Status: OFF, but exits as for On")
	default:
		return reading{state: power.On}, nil
	}
}

func (a *agent) switchTo(ctx context.Context, login login, state power.State, allowed func() bool) error {
	if state == power.Shutdown {
		return power.ErrNoOrderlyShutdown
	}
	if !allowed() {
		return errNotAllowed
	}
	result := a.run(ctx, strings.ToLower(string(state)), login)
	if result.err != nil {
		return a.explain(result)
	}
	return nil
}

func (a *agent) run(ctx context.Context, action string, login login) agentResult {
	var result agentResult
	command := exec.CommandContext(ctx, a.command)
	command.Stdin = strings.NewReader(a.input(action, login))
	command.Stdout = &result.stdout
	command.Stderr = &result.stderr
	command.WaitDelay = time.Second
	result.err = runAsGroup(command)
	result.exitCode = command.ProcessState.ExitCode()
	if result.err != nil && ctx.Err() != nil {
		result.err = ctx.Err()
	}
	return result
}

func (a *agent) input(action string, login login) string {
	// An agent without an action reboots. The action comes first, so that input that is cut short cannot mean that.
	lines := []string{"action=" + action}
	if a.needsVerbosity() {
		lines = append(lines, "verbose_level=2")
	}
	lines = append(lines, a.parameters.lines()...)
	if a.credentials.secret != nil {
		lines = append(lines, "username="+protectFromTrimming(login.username))
	}
	if login.password != "" {
		lines = append(lines, "password="+protectFromTrimming(login.password))
	}
	return strings.Join(lines, "\n") + "\n"
}

// needsVerbosity reports whether the agent must log more than it does by default. Without that, fence_ipmilan says
// the same of a wrong password as of a dead BMC. Its log hides the password, but would show a Kg key.
func (a *agent) needsVerbosity() bool {
	return a.isIPMI() && !a.parameters.has("verbose_level") && !a.parameters.has("hexadecimal_kg")
}

// protectFromTrimming quotes a value that needs it: an agent strips spaces, and then one pair of quotes.
func protectFromTrimming(text string) string {
	if strings.HasPrefix(text, `"`) || strings.TrimSpace(text) != text {
		return `"` + text + `"`
	}
	return text
}

// explain makes an error of a run that failed.
func (a *agent) explain(result agentResult) error {
	lastWords := result.lastLine()
	if slices.ContainsFunc(a.parameters, parameter.isPasswordScript) {
		lastWords = "its output is withheld, since we cannot find a script's password in it"
	}
	if verdict := result.loginError(); verdict != nil {
		return fmt.Errorf("%w: %w: %s", verdict, result.err, lastWords)
	}
	return fmt.Errorf("%w: %s", result.err, lastWords)
}
