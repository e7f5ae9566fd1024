package table

import (
	"strings"
	"testing"
)

func TestPrint(t *testing.T) {
	sentences := Table{
		{"NODE", "WHY", "N"},
		{"a", "it has been silent for a long time", ""},
		{"prose belongs to no column at all"},
	}
	tests := []struct {
		name  string
		table Table
		width int
		want  string
	}{
		{"without a width nothing wraps", sentences, 0, `
NODE   WHY                                  N
a      it has been silent for a long time   -
prose belongs to no column at all
`},
		{"cells wrap at spaces", sentences, 30, `
NODE   WHY                   N
a      it has been silent    -
       for a long time
prose belongs to no column at
all
`},
		{"long names break at punctuation", Table{
			{"ip-10-0-123-123.us-west-2.compute.internal", "kube-system/coredns-7db6d8ff4d-x2x9p"},
		}, 50, `
ip-10-0-123-123.us-       kube-system/coredns-
west-2.compute.internal   7db6d8ff4d-x2x9p
`},
		{"a limit says what it left out", sentences.Limit(0, "use --all"), 0, `
NODE   WHY   N
... and 2 more; use --all
`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var out strings.Builder
			if err := Print(&out, test.width, test.table); err != nil {
				t.Fatal(err)
			}
			if got := "\n" + out.String(); got != test.want {
				t.Errorf("got:%swant:%s", got, test.want)
			}
		})
	}
}
