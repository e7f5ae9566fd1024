package flagsettings

import (
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

func TestEverySettingOfALeaderIsAdoptedUnlessItsFlagIsGiven(t *testing.T) {
	parse := func(args ...string) (*options.Options, *pflag.FlagSet) {
		o := options.New()
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		o.AddFlags(flags)
		if err := flags.Parse(args); err != nil {
			t.Fatal(err)
		}
		return o, flags
	}
	leader, _ := parse("--node-monitor-grace-period=7s", "--taint-eviction=false", "--kube-api-qps=5",
		"--node-eviction-rate=0.0000001", "--pod-eviction-timeout=1s")
	mine, flags := parse("--pod-eviction-timeout=5m")
	err := Adopt(flags, Settings(leader).Settings)
	leader.PodEvictionTimeout = 5 * time.Minute
	if err != nil || Settings(mine) != Settings(leader) {
		t.Errorf("got %+v, %v", Settings(mine), err)
	}
}
