package device

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/watchdog"
)

// softDrivers are kernel timers, or exist only in virtual machines.
var softDrivers = []string{"Software Watchdog", "i6300ESB timer", "xen_wdt", "z Watchdog", "pseries-wdt"}

// virtualVendors are how hypervisors name themselves in DMI, for processors with no flag that tells of one.
var virtualVendors = []string{
	"QEMU", "KVM", "VMware", "Xen", "Parallels", "OpenStack", "Amazon EC2", "Google", "Virtual Machine",
}

// describe reads what sysfs says of the device in a folder. root is the root of the file system.
func describe(root fs.FS, folder string) watchdog.Device {
	device := watchdog.Device{Driver: read(root, path.Join(folder, "identity"))}
	device.Hardware = !slices.Contains(softDrivers, device.Driver) && !isVirtual(root)
	switch read(root, path.Join(folder, "nowayout")) {
	case "0":
	case "1":
		device.Problem = "its driver has nowayout, so it could never be disarmed; load the driver with nowayout=0"
	default:
		// Opening it would tell, but could not be undone.
		device.Problem = "sysfs does not say that it is a watchdog which can be stopped; that needs CONFIG_WATCHDOG_SYSFS"
	}
	return device
}

func isVirtual(root fs.FS) bool {
	if slices.Contains(strings.Fields(read(root, "proc/cpuinfo")), "hypervisor") {
		return true
	}
	board := read(root, "sys/firmware/devicetree/base/compatible")
	if read(root, "sys/hypervisor/type") != "" || strings.Contains(board, "dummy-virt") {
		return true
	}
	maker := read(root, "sys/class/dmi/id/sys_vendor") + " " + read(root, "sys/class/dmi/id/product_name")
	return slices.ContainsFunc(virtualVendors, func(vendor string) bool { return strings.Contains(maker, vendor) })
}

// read returns the start of a file, or "" if it cannot be read. The start of cpuinfo has the first processor.
func read(root fs.FS, name string) string {
	const longest = 8 << 10
	file, err := root.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, longest))
	return strings.TrimSpace(string(text))
}
