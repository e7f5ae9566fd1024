package kube

import (
	"strconv"
	"strings"
)

// keepsLeaseDuration reports whether a kubelet of some version writes leaseDurationSeconds only when it creates its
// Lease, as those up to 1.33 do. It runs for each update of a Node, and so reads no more than the minor version.
func keepsLeaseDuration(kubeletVersion string) bool {
	const lastMinor = 33
	rest, isKnownMajor := strings.CutPrefix(kubeletVersion, "v1.")
	digits, _, _ := strings.Cut(rest, ".")
	minor, err := strconv.Atoi(digits)
	return isKnownMajor && err == nil && minor <= lastMinor
}
