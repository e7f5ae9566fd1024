package check

import (
	"fmt"
	"slices"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// Result is the outcome of one check.
type Result string

const (
	// Pass means that all is well.
	Pass Result = "pass"
	// Fail means that the manager cannot do its job. No other result makes the command fail.
	Fail Result = "fail"
	// Unknown means that the API does not show the answer.
	Unknown Result = "unknown"
	// Warn means that what the API shows is risky, but may be intended.
	Warn Result = "warn"
)

// Finding is what one check saw, and what to do unless it passed.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`

	// node is the one that the finding is about, if there is one. The Detail then starts with its name.
	node string
	// ofCaller says that the finding rests on the permissions of whoever runs the command.
	ofCaller bool
}

func pass(format string, args ...any) Finding {
	return Finding{Result: Pass, Detail: fmt.Sprintf(format, args...)}
}

func fail(format string, args ...any) Finding {
	return Finding{Result: Fail, Detail: fmt.Sprintf(format, args...)}
}

func warn(format string, args ...any) Finding {
	return Finding{Result: Warn, Detail: fmt.Sprintf(format, args...)}
}

func unknown(format string, args ...any) Finding {
	return Finding{Result: Unknown, Detail: fmt.Sprintf(format, args...)}
}

// remedy returns the finding with what to do about it.
func (f Finding) remedy(format string, args ...any) Finding {
	f.Remedy = fmt.Sprintf(format, args...)
	return f
}

// on returns the finding as one about a node.
func (f Finding) on(node string) Finding {
	f.node = node
	f.Detail = node + ": " + f.Detail
	return f
}

// asCaller returns the finding as one that rests on the caller's permissions.
func (f Finding) asCaller() Finding {
	f.ofCaller = true
	return f
}

// Findings are in the order in which they are printed.
type Findings []Finding

// Report is the findings as JSON or YAML has them.
type Report struct {
	Failed   bool     `json:"failed"`
	Findings Findings `json:"findings"`
}

// add adds a finding under the name of its check.
func (fs *Findings) add(check string, f Finding) {
	f.Check = check
	*fs = append(*fs, f)
}

// advise adds a finding only if it warns. It is for checks that can find a risk, but cannot prove that
// there is none.
func (fs *Findings) advise(check string, f Finding) {
	if f.Result == Warn {
		fs.add(check, f)
	}
}

// has reports whether a check has a finding.
func (fs Findings) has(check string) bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Check == check })
}

// Failed reports whether any check failed.
func (fs Findings) Failed() bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Result == Fail })
}

// maxExamples is how many objects a finding names.
const maxExamples = 3

// some lists the first few names, and counts the rest.
func some(names []string) string { return table.Some(names, maxExamples) }
