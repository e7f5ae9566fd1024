package devices

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
)

const (
	largestOutput = 64 << 10
	exitOff       = 2
)

var (
	parameterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)
	// secretName matches the parameters in which agents take passwords.
	secretName = regexp.MustCompile(`(?i)pass|secret|token|community|key$|hexadecimal.kg`)
	// mannerName matches those that say how to reach a device, not which it is.
	mannerName = regexp.MustCompile(`(?i)user|login|timeout|delay|wait|retry|verbose|debug|quiet|cipher|lanplus|privlvl|auth|ssl|secure|sudo|method|version|path$|identity`)
	// presentNames has the present name of each parameter that has had another.
	presentNames = map[string]string{"ipaddr": "ip", "hostname": "ip", "port": "plug", "blade": "plug", "modulename": "plug", "option": "action"}
	usualPorts   = []string{"22", "23", "80", "161", "443", "623"}

	saysOff = regexp.MustCompile(`(?m)^Status: OFF\s*$`)
)

// agent is a ClusterLabs fence agent. It gets its options on standard input, where no other process can see them.
type agent struct {
	Command      string            `yaml:"command"`
	Parameters   map[string]string `yaml:"parameters"`
	PasswordFile string            `yaml:"passwordFile"`
}

func presentName(parameter string) string {
	name := strings.ReplaceAll(strings.ToLower(parameter), "-", "_")
	return cmp.Or(presentNames[name], name)
}

func (a *agent) prepare(folder string) error {
	if a.Command == "" || !isOneLine(a.Command) {
		return errors.New(".agent.command: want the path of a fence agent")
	}
	within(folder, &a.PasswordFile)
	seen := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(a.Parameters)) {
		// An agent takes the last of two lines, and without an action it reboots.
		switch name := presentName(key); {
		case !parameterName.MatchString(key):
			return errors.New(".agent.parameters: a name may have only letters, digits, _ and -")
		case name == "action":
			return fmt.Errorf(".agent.parameters.%s: the manager sets the action", key)
		case name == "missing_as_off":
			return fmt.Errorf(".agent.parameters.%s: a plug that is not found proves nothing", key)
		case a.Parameters[key] == "":
			// It is not named, since it may be the rest of a password with a comma.
			return errors.New(".agent.parameters: each needs a value; quote one that has a comma")
		case !isOneLine(a.Parameters[key]):
			return fmt.Errorf(".agent.parameters.%s: want a value on one line", key)
		case seen[name] != "":
			return fmt.Errorf(".agent.parameters.%s: %s means the same", key, seen[name])
		default:
			seen[name] = key
		}
	}
	if _, err := readPassword(a.PasswordFile); err != nil {
		return fmt.Errorf(".agent.passwordFile: %w", err)
	}
	return nil
}

// lines returns the parameters that keep accepts, in order.
func (a *agent) lines(keep func(key string) bool) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(a.Parameters)) {
		if keep(key) {
			lines = append(lines, key+"="+a.Parameters[key])
		}
	}
	return lines
}

func (a *agent) name() string {
	where := a.lines(func(key string) bool { return presentName(key) == "ip" || presentName(key) == "plug" })
	return strings.Join(append([]string{filepath.Base(a.Command)}, where...), " ")
}

func (a *agent) fingerprint() string {
	return fmt.Sprintf("agent %q %q %q", a.Command, a.PasswordFile, a.lines(func(key string) bool { return !secretName.MatchString(key) }))
}

func (a *agent) outlets() (outlets []string) {
	tidy := func(value string) string {
		if number, err := strconv.Atoi(strings.TrimSpace(value)); err == nil {
			return strconv.Itoa(number)
		}
		return strings.ToLower(strings.TrimSpace(value))
	}
	where, plugs := map[string]string{"command": a.Command}, ""
	for key, value := range a.Parameters {
		switch name := presentName(key); {
		case name == "plug":
			plugs = value
		case secretName.MatchString(key), mannerName.MatchString(key), name == "ipport" && slices.Contains(usualPorts, tidy(value)):
		default:
			where[name] = tidy(value)
		}
	}
	// With an address, two agents for one device are still one device.
	if where["ip"] != "" {
		delete(where, "command")
	}
	for plug := range strings.SplitSeq(plugs, ",") {
		outlets = append(outlets, fmt.Sprintf("%q %q", where, tidy(plug)))
	}
	return outlets
}

func (a *agent) secrets() []string {
	password, _ := readPassword(a.PasswordFile)
	secrets := []string{password}
	for key, value := range a.Parameters {
		if secretName.MatchString(key) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// ask takes no exit code alone for Off: Python also exits with 2 when it cannot start.
func (a *agent) ask(ctx context.Context) (power.State, string, error) {
	output, code, err := a.run(ctx, "status", func() bool { return true })
	switch off := saysOff.MatchString(output); {
	case code == exitOff && off:
		return power.Off, "", nil
	case err == nil && off:
		return "", "", errors.New("it prints Status: OFF, but exits as for On")
	}
	return power.On, "", err
}

func (a *agent) set(ctx context.Context, state power.State, mayAct func() bool) error {
	_, _, err := a.run(ctx, strings.ToLower(string(state)), mayAct)
	return err
}

func (a *agent) run(ctx context.Context, action string, mayAct func() bool) (output string, code int, err error) {
	input := a.lines(func(string) bool { return true })
	if password, err := readPassword(a.PasswordFile); err != nil {
		return "", -1, err
	} else if password != "" {
		if strings.HasPrefix(password, `"`) || strings.TrimSpace(password) != password {
			// An agent strips spaces, and one pair of quotes.
			password = `"` + password + `"`
		}
		input = append(input, "password="+password)
	}
	var stdout, stderr head
	command := exec.CommandContext(ctx, a.Command)
	// The action is on the first line, so that input that is cut short cannot mean a reboot.
	command.Stdin = strings.NewReader("action=" + action + "\n" + strings.Join(append(input, ""), "\n"))
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, time.Second
	if !mayAct() {
		return "", -1, errNotLeading
	}
	if err = runAsGroup(command); err != nil {
		err = fmt.Errorf("%w: %s", cmp.Or(ctx.Err(), err), cmp.Or(lastLine(stderr.text), lastLine(stdout.text), "no output"))
	}
	return string(stdout.text), command.ProcessState.ExitCode(), err
}

// head keeps the start of an output.
type head struct{ text []byte }

func (h *head) Write(more []byte) (int, error) {
	h.text = append(h.text, more[:min(len(more), largestOutput-len(h.text))]...)
	return len(more), nil
}

// logStamp starts the lines of an agent's log. With it, each failure would be news for the status record.
var logStamp = regexp.MustCompile(`^[0-9-]{10} [0-9:,]+ `)

// lastLine leaves out the advice with which agents end, and a line that head may have cut in the middle of a password.
func lastLine(output []byte) (last string) {
	for line := range strings.Lines(string(output)) {
		if cut := len(output) == largestOutput && !strings.HasSuffix(line, "\n"); !cut && strings.TrimSpace(line) != "" && !strings.Contains(line, "'-h' for usage") {
			last = logStamp.ReplaceAllString(strings.TrimSpace(line), "")
		}
	}
	return last
}
