package devices

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/internal/fencing/power"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness/bmc"
)

func TestAShutdownGoesOnlyToADeviceThatOffersOne(t *testing.T) {
	for name, test := range map[string]struct {
		system     bmc.System
		wantErr    error
		wantResets []string
	}{
		"offered":     {system: bmc.System{PowerState: bmc.On}, wantResets: []string{"GracefulShutdown"}},
		"already off": {system: bmc.System{PowerState: bmc.Off}},
		"not offered": {system: bmc.System{PowerState: bmc.On, NoShutdown: true}, wantErr: power.ErrNoOrderlyShutdown},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			service, err := bmc.Start(f.dir)
			must(t, err)
			t.Cleanup(service.Stop)
			service.Set("a", func(system *bmc.System) { *system = test.system })
			agent := f.write("fence_test", "#!/bin/sh\ntouch \"$0.ran\"")
			nodes := fmt.Sprintf("  a: [{agent: {command: %q}}, %s]", agent, service.Entry("a"))
			board := Open(f.writeNodes(nodes), nil)

			err = board.Switch(t.Context(), "a", board.File().Wiring().ByNode["a"], power.Shutdown, always)

			if !errors.Is(err, test.wantErr) {
				t.Errorf("got the error %v, want %v", err, test.wantErr)
			}
			if got := service.Get("a").Resets; !slices.Equal(got, test.wantResets) {
				t.Errorf("got the resets %v, want %v", got, test.wantResets)
			}
			if exists(filepath.Join(f.dir, "fence_test.ran")) {
				t.Error("the agent was run")
			}
		})
	}
}
