package check

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/plain"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/report/table"
)

// Result is the outcome of one check.
type Result string

// Unknown means that the API does not show the answer, and Warn that what it
// shows may be intended. Neither is a failure.
const (
	Pass    Result = "pass"
	Fail    Result = "fail"
	Unknown Result = "unknown"
	Warn    Result = "warn"
)

// Finding is what one check saw, and what to do unless it passed.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Findings has one Finding for each check, and one for each warning.
type Findings []Finding

// Report is the findings for programs.
type Report struct {
	Failed   bool     `json:"failed"`
	Findings Findings `json:"findings"`
}

func (fs *Findings) add(check string, f Finding) {
	f.Check = check
	*fs = append(*fs, f)
}

// advise adds a finding only if it warns: no warning is not the proof that a pass would claim.
func (fs *Findings) advise(check string, f Finding) {
	if f.Result == Warn {
		fs.add(check, f)
	}
}

// Failed reports whether any check failed.
func (fs Findings) Failed() bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Result == Fail })
}

// Print writes a line for each finding, and one for each remedy.
func (fs Findings) Print(w io.Writer) error {
	const row = "%-8s %-20s %s\n"
	var out strings.Builder
	for _, f := range fs {
		fmt.Fprintf(&out, row, f.Result, f.Check, plain.Text(f.Detail))
		if f.Remedy != "" {
			fmt.Fprintf(&out, row, "", "", "Remedy: "+plain.Text(f.Remedy))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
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

func (f Finding) remedy(format string, args ...any) Finding {
	f.Remedy = fmt.Sprintf(format, args...)
	return f
}

const mostExamples = 3

func some(names []string) string { return table.Some(names, mostExamples) }
