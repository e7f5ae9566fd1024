// Command prepare builds the test control plane, unless it is there already.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
)

func main() {
	if _, err := controlplane.FindBinaries(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
