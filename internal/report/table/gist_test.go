package table

import "testing"

func TestOneGistForOneErrorOnTwoNodes(t *testing.T) {
	for _, test := range []struct {
		a, b string
		same bool
	}{
		{`Get "https://bmc-7/x": dial tcp 10.0.0.7:443: timeout`, `Get "https://bmc-8/x": dial tcp [::1]:443: timeout`, true},
		{"ant.example fails; run: drill ant", "bee.example fails; run: drill bee", true},
		{"the BMC declined: 500", "the BMC declined: 503", false},
		{"10.0.0.7: connection refused", "10.0.0.7: no route to host", false},
		{"alice has confirmed that it is off", "its fence devices say Off", false},
	} {
		a, b := Gist(test.a, "ant"), Gist(test.b, "bee")
		if (a == b) != test.same {
			t.Errorf("got the gists %q and %q; want them to be the same: %v", a, b, test.same)
		}
	}
}
