package check

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Result is the outcome of one check.
type Result string

// Unknown means that the API does not show the answer. It is no failure.
const (
	Pass    Result = "pass"
	Fail    Result = "fail"
	Unknown Result = "unknown"
)

// Finding is what one check saw, and what to do unless it passed.
type Finding struct {
	Check  string
	Result Result
	Detail string
	Remedy string
}

// Findings has one Finding for each check.
type Findings []Finding

// Failed reports whether any check failed.
func (fs Findings) Failed() bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Result == Fail })
}

// Print writes a line for each finding, and one for each remedy.
func (fs Findings) Print(w io.Writer) error {
	const row = "%-8s %-20s %s\n"
	var out strings.Builder
	for _, f := range fs {
		fmt.Fprintf(&out, row, f.Result, f.Check, printable(f.Detail))
		if f.Remedy != "" {
			fmt.Fprintf(&out, row, "", "", "Remedy: "+printable(f.Remedy))
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// printable keeps text from the cluster from steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

func pass(format string, args ...any) Finding {
	return Finding{Result: Pass, Detail: fmt.Sprintf(format, args...)}
}

func fail(format string, args ...any) Finding {
	return Finding{Result: Fail, Detail: fmt.Sprintf(format, args...)}
}

func unknown(format string, args ...any) Finding {
	return Finding{Result: Unknown, Detail: fmt.Sprintf(format, args...)}
}

func (f Finding) remedy(format string, args ...any) Finding {
	f.Remedy = fmt.Sprintf(format, args...)
	return f
}

// some names the first few of a list that may be as long as the cluster is large.
func some(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
