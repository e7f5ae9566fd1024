package main

import (
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/reference"
)

func TestReferenceOfFlags(t *testing.T) {
	t.Setenv("NODE_NAME", "")
	reference.Keep(t, "flags.md", "agent-flags", reference.Flags(newFlags(&options{})).String())
}
