package power

import (
	"errors"
	"strings"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/kube"
)

func TestANodeGetsItsListedDevicesOrElseItsHost(t *testing.T) {
	hosts := []Host{
		{Name: "metal3/a", UID: "uid-a", Consumer: "machine-a", Device: Device{ID: "bmc-a"}},
		{Name: "metal3/free", UID: "uid-f", Device: Device{ID: "bmc-f"}},
		{Name: "metal3/broken", UID: "uid-b", Problem: "no address"},
	}
	wiring := Wiring{
		ByNode:     map[string][]Device{"listed": {{ID: "pdu"}}},
		BadEntries: map[string]string{"bad": "a typo"},
		Hosts:      NewHosts("metal3", hosts, nil),
	}
	for name, test := range map[string]struct{ providerID, label, wantID, wantProblem string }{
		"by-provider":     {providerID: "metal3://metal3/a/machine-a", wantID: "bmc-a"},
		"by-label":        {providerID: "metal3://uid-a", label: "uid-a", wantID: "bmc-a"},
		"listed":          {providerID: "metal3://metal3/a/machine-a", wantID: "pdu"},
		"bad":             {providerID: "metal3://metal3/a/machine-a", wantProblem: "a typo"},
		"left-behind":     {providerID: "metal3://metal3/a/old", label: "uid-a", wantProblem: "another machine"},
		"given-back":      {providerID: "metal3://metal3/free/old", wantProblem: "no longer given"},
		"broken":          {label: "uid-b", wantProblem: "no address"},
		"other-namespace": {providerID: "metal3://other/a/machine-a"},
		"other-provider":  {providerID: "metal3/a/machine-a"},
		"no-claim":        {},
	} {
		node := &kube.Node{
			Meta:       kube.Meta{Name: name},
			ProviderID: test.providerID,
			Labels:     kube.ShareLabels(map[string]string{hostUIDLabel: test.label}),
		}
		devices, problem := wiring.Of(node)
		rightProblem := strings.Contains(problem, test.wantProblem) && (problem == "") == (test.wantProblem == "")
		if strings.Join(IDs(devices), ",") != test.wantID || !rightProblem {
			t.Errorf("%s: got %v and %q, want %+v", name, devices, problem, test)
		}
	}
}

func TestAHostThatWasNeverReadIsAProblemAndNotAnAbsence(t *testing.T) {
	wiring := Wiring{Hosts: NewHosts("metal3", nil, errors.New("forbidden"))}
	for providerID, want := range map[string]string{"metal3://metal3/a/machine-a": "forbidden", "": ""} {
		if _, problem := wiring.Of(&kube.Node{ProviderID: providerID}); problem != want {
			t.Errorf("%q: got the problem %q, want %q", providerID, problem, want)
		}
	}
}
