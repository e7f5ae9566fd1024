package watchdog

import "time"

const (
	// ShortestResetAfter is the least L.
	ShortestResetAfter = 3 * time.Second
	// ShortestTimeout is the least T.
	ShortestTimeout = 3 * time.Second

	// AskPeriod is a little under a second, so that a drop of the network of L - 2 s is never L of silence.
	AskPeriod = 900 * time.Millisecond
	// AskTimeout is how long a request to a witness may take. The next one dials again.
	AskTimeout = time.Second

	// FirstReportAfter is the silence of which a witness first tells.
	FirstReportAfter = 2 * time.Second
	// ReportPeriod is how often a witness repeats a report that could lead to a revocation.
	ReportPeriod = time.Second
	// ReportLifetime is how long a report counts unless it is repeated.
	ReportLifetime = 2 * time.Second

	// MostWitnesses is how many witnesses an agent has in a cluster of five or more.
	MostWitnesses = 4
	// MostUnreachable is how many witnesses an agent tries in vain before the fault is taken to be its own.
	MostUnreachable = 12
)

// ResetBound is the longest that a machine can run after the start of its last permit.
//
// The timeout counts three times. The agent may stall for one between its check and its feed, it may die
// just before the second is over, and the kernel feeds the device once more when a process dies.
// The margin allows each clock to be wrong by 1%, and the device to be a little late.
func ResetBound(resetAfter, timeout time.Duration) time.Duration {
	bound := resetAfter + 3*timeout
	return bound + bound/50 + 500*time.Millisecond
}

// PermitQuorum returns how many of so many witnesses give a permit.
func PermitQuorum(witnesses int) int { return (witnesses + 1) / 2 }

// Majority returns how many of so many witnesses leave too few others for a permit.
func Majority(witnesses int) int { return witnesses - PermitQuorum(witnesses) + 1 }
