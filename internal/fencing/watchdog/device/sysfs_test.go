package device

import (
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestDescribe(t *testing.T) {
	for _, c := range []struct {
		name     string
		files    map[string]string
		hardware bool
		problem  string
	}{
		{"a chipset", map[string]string{"wd/identity": "iTCO_wdt", "wd/nowayout": "0"}, true, ""},
		{"softdog", map[string]string{"wd/identity": "Software Watchdog", "wd/nowayout": "0"}, false, ""},
		{"an emulated chipset", map[string]string{"wd/nowayout": "0", "proc/cpuinfo": "flags : fpu hypervisor"}, false, ""},
		{"an Arm guest", map[string]string{"wd/nowayout": "0", "sys/class/dmi/id/sys_vendor": "QEMU"}, false, ""},
		{"nowayout", map[string]string{"wd/nowayout": "1"}, true, "nowayout=0"},
		{"no sysfs", nil, true, "CONFIG_WATCHDOG_SYSFS"},
	} {
		root := fstest.MapFS{}
		for name, text := range c.files {
			root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
		got := describe(root, "wd")
		sameProblem := (got.Problem == "") == (c.problem == "") && strings.Contains(got.Problem, c.problem)
		if got.Hardware != c.hardware || !sameProblem {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

func TestWhatIsNoDeviceIsNotOpened(t *testing.T) {
	for _, name := range []string{"", t.TempDir(), filepath.Join(t.TempDir(), "missing")} {
		device := Named(name)
		problem := device.Inspect().Problem
		if err := device.Open(); problem == "" || err == nil || err.Error() != problem {
			t.Errorf("%q has the problem %q, and opening it gives %v", name, problem, err)
		}
	}
}
