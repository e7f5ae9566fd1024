package devices

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const maxOutputBytes = 64 << 10

var (
	statusOff = regexp.MustCompile(`(?m)^Status: OFF\s*$`)
	// logStamp starts the lines of an agent's log. With it, each failure would look like a new one.
	logStamp = regexp.MustCompile(`^[0-9-]{10} [0-9:,]+ `)

	// refusedLogin matches what ipmitool, ssh, net-snmp, web services and clouds say to a wrong password.
	refusedLogin = regexp.MustCompile(`(?i)RAKP \d HMAC is invalid|Activate Session command failed` +
		`|unauthori[sz]ed|AuthFailure|authentication fail|login (incorrect|failed|denied)` +
		`|Permission denied(, please| \()|(HTTP|status|error|returned)\W+401\b` +
		`|(invalid|incorrect|wrong|bad|unknown) (user ?name|password|credentials|login)`)
	// doubtfulLogin matches what agents say both to a wrong password and to other faults.
	doubtfulLogin = regexp.MustCompile(
		`Unable to connect/login|Unable to get PowerState|send_get_request: Expecting value`)
	// unreachable matches the faults that come before any password is sent.
	unreachable = regexp.MustCompile(
		`(?i)connection refused|no route to host|is unreachable|(not|n't) (resolve|connect)`)
)

// agentResult is how one run of an agent ended.
type agentResult struct {
	stdout   boundedOutput
	stderr   boundedOutput
	exitCode int
	err      error
}

func (r agentResult) saysOff() bool { return statusOff.MatchString(r.stdout.String()) }

// loginError says whether a failure was a wrong password, as far as the output tells. It is nil if not.
func (r agentResult) loginError() error {
	output := r.stdout.String() + "\n" + r.stderr.String()
	switch {
	case refusedLogin.MatchString(output):
		return errLoginRefused
	case doubtfulLogin.MatchString(output) && !unreachable.MatchString(output):
		return errLoginInDoubt
	default:
		return nil
	}
}

// lastLine returns the line that most likely names the cause. It skips the advice with which agents end.
func (r agentResult) lastLine() string {
	lines := strings.Split(r.stdout.String()+"\n"+r.stderr.String(), "\n")
	for _, line := range slices.Backward(lines) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.Contains(line, "'-h' for usage") {
			return logStamp.ReplaceAllString(line, "")
		}
	}
	return "no output"
}

// boundedOutput keeps the start of an output.
type boundedOutput struct{ text []byte }

func (o *boundedOutput) Write(more []byte) (int, error) {
	room := maxOutputBytes - len(o.text)
	o.text = append(o.text, more[:min(len(more), room)]...)
	return len(more), nil
}

// String leaves out a line that was cut, which may end in half a password.
func (o *boundedOutput) String() string {
	if len(o.text) < maxOutputBytes {
		return string(o.text)
	}
	return string(o.text[:bytes.LastIndexByte(o.text, '\n')+1])
}
