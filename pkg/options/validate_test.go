package options

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func validate(t *testing.T, args string) error {
	t.Helper()
	o := New()
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.AddFlags(fs)
	if err := fs.Parse(strings.Fields(args)); err != nil {
		t.Fatal(err)
	}
	return o.Validate()
}

func TestBadValuesNameTheirFlag(t *testing.T) {
	for _, args := range []string{
		"--node-monitor-period=0",
		"--node-monitor-grace-period=-1s",
		"--node-startup-grace-period=0",
		"--pod-eviction-timeout=-1s",
		"--node-eviction-rate=NaN",
		"--node-eviction-rate=Inf",
		"--secondary-node-eviction-rate=-1",
		"--large-cluster-size-threshold=-1",
		"--unhealthy-zone-threshold=0",
		"--unhealthy-zone-threshold=1.01",
		"--kube-api-qps=0",
		"--kube-api-burst=0",
		"--kube-api-content-type=text/plain",
		"--mass-silence-threshold=60",
		"--mass-silence-hold=0",
		"--disruption-budget-wait=-1m",
		"--degraded-node-action=Evict",
		"--degraded-node-action=evict --taint-eviction=false",
		"--degraded-node-window=0",
		"--leader-elect-resource-name=kube-scheduler",
		"--leader-elect-resource-name=Not_A_Name",
		"--leader-elect-resource-namespace=",
		"--leader-elect-resource-lock=endpoints",
		"--leader-elect-lease-duration=10s",
		"--leader-elect-renew-deadline=2s",
		"--node-monitor-grace-period=2000000h",
	} {
		flag, _, _ := strings.Cut(args, "=")
		err := validate(t, args)
		if err == nil {
			t.Errorf("%s is accepted", args)
			continue
		}
		if !strings.HasPrefix(err.Error(), "invalid "+flag+" ") || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %q, want one line that starts with the flag", args, err)
		}
	}
}

func TestEdgeValuesAreAccepted(t *testing.T) {
	for _, args := range []string{
		"",
		"--node-eviction-rate=0 --secondary-node-eviction-rate=0",
		"--pod-eviction-timeout=0",
		"--unhealthy-zone-threshold=1",
		"--mass-silence-threshold=1",
		"--leader-elect=false --leader-elect-lease-duration=1s",
	} {
		if err := validate(t, args); err != nil {
			t.Errorf("%s: %v", args, err)
		}
	}
}
