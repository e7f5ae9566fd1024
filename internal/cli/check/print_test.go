package check

import (
	"fmt"
	"strings"
	"testing"
)

func TestOneErrorOnManyNodesIsOneRow(t *testing.T) {
	var findings Findings
	for i := range 26 {
		node := fmt.Sprint("a-", i)
		findings.add("devices", fail("dial tcp 10.0.0.%d:443: connection refused", i).on(node))
	}
	findings.add("devices", fail("HTTP 401").on("b-0"))
	findings.add("devices", fail("HTTP 503").on("b-1"))

	rows := findings.Tables(false)[0]
	if len(rows) != 3 || !strings.HasPrefix(rows[0][2], "26 nodes") {
		t.Errorf("got %q, want a row for 26 nodes, and one for each of the two other errors", rows)
	}
	if wide := findings.Tables(true)[0]; len(wide) != len(findings) {
		t.Errorf("the wide table has %d rows, want %d", len(wide), len(findings))
	}
}
