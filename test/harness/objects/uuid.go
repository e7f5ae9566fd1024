package objects

import (
	"crypto/sha256"
	"fmt"
)

// SystemUUID returns the UUID of the simulated machine with the given name. Each name has a UUID of its own,
// which looks like no firmware's placeholder. A BMC that reports the same UUID as a Node counts as that node's.
func SystemUUID(machine string) string {
	sum := sha256.Sum256([]byte(machine))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[0:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}
