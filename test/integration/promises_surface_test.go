package integration

import (
	"bytes"
	"encoding/json"
	"flag"
	"net/http"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/promises"
)

const storedFile = "stored.yaml"

var recordRelease = flag.String("record-release", "", "have the TestPromised tests record this tag or commit")

// promised compares the checkout with one release, or records that release.
type promised struct {
	promises.Release
	t *testing.T
	// subject is the checkout's binary, or the one that is being recorded.
	subject harness.Binary
	// source is the folder of the release that is being recorded, and otherwise empty.
	source string
}

func forEachRelease(t *testing.T, test func(*testing.T, promised)) {
	t.Parallel()
	if *recordRelease != "" {
		release, err := promises.Named(*recordRelease)
		must(t, err)
		build, err := release.Build(t.Context())
		must(t, err)
		t.Run(release.Name, func(t *testing.T) {
			test(t, promised{Release: release, t: t, subject: build.Binary, source: build.Source})
		})
		return
	}
	releases, err := promises.Releases()
	must(t, err)
	for _, release := range releases {
		t.Run(release.Name, func(t *testing.T) { test(t, promised{Release: release, t: t, subject: binary}) })
	}
}

func (p promised) recording() bool { return p.source != "" }

func (p promised) read(file string) []byte {
	p.t.Helper()
	content, err := p.Read(file)
	must(p.t, err)
	return content
}

// keep records what observe finds, or expects it to find all that was recorded.
func (p promised) keep(file string, observe func(promises.Facts)) {
	p.t.Helper()
	if !p.recording() {
		expectFacts(p.t, file, promises.ParseFacts(p.read(file)), observe)
		return
	}
	time.Sleep(quiet) // Records, metrics and events lag behind what they tell of.
	found := promises.Facts{}
	observe(found)
	must(p.t, p.Write(file, found.Text()))
}

// expectFacts looks again for a while, because records, metrics and events lag.
func expectFacts(t *testing.T, what string, want promises.Facts, observe func(promises.Facts)) {
	t.Helper()
	deadline := time.Now().Add(2 * slack)
	for {
		late := time.Now().After(deadline)
		found := promises.Facts{}
		observe(found)
		missing := want.MissingFrom(found)
		if len(missing) == 0 {
			return
		}
		if late {
			t.Errorf("%s: no longer true:\n%s", what, strings.Join(missing, "\n"))
			return
		}
		time.Sleep(monitorPeriod)
	}
}

func TestPromisedGoAPI(t *testing.T) {
	forEachRelease(t, func(t *testing.T, p promised) {
		if p.recording() {
			must(t, p.RecordAPI(t.Context(), p.source))
			return
		}
		broken, err := p.BrokenAPI(t.Context())
		must(t, err)
		for _, change := range broken {
			t.Error(change)
		}
	})
}

func TestPromisedFlagsAndSubcommands(t *testing.T) {
	forEachRelease(t, func(t *testing.T, p promised) {
		help := func(args ...string) string {
			result, err := p.subject.Run(patiently(t), append(args, "--help")...)
			must(t, err)
			return result.Stdout
		}
		p.keep("flags.txt", func(f promises.Facts) {
			for _, subcommand := range f.AddHelp("(manager)", help()) {
				f.AddHelp(subcommand, help(subcommand))
			}
		})
	})
}

func TestPromisedOutput(t *testing.T) {
	forEachRelease(t, func(t *testing.T, p promised) {
		s := newCluster(t).newReleaseStage()
		port := s.newPortClient()
		leader := s.play(p.subject, port.flag())

		if p.recording() {
			p.recordStored(s, storedFile)
		}
		p.keep("status.txt", func(f promises.Facts) {
			for _, line := range []string{"status", "status swapped", "status drained"} {
				must(t, f.AddShape(line, json.RawMessage(s.operate(p.subject, line+" -o json"))))
			}
		})
		s.finish(p.subject)
		p.keepServed(s, port)
		p.keep("events.txt", func(f promises.Facts) {
			for _, version := range s.events.All() {
				event := version.Object
				f.Add("%s: %s %s from %s", event.InvolvedObject.Kind, event.Type, event.Reason, event.Source.Component)
			}
		})
		leader.terminate()
		p.keepCommands(s)
	})
}

// recordStored records what the release has stored in the cluster.
func (p promised) recordStored(s *releaseStage, file string) {
	p.t.Helper()
	time.Sleep(quiet) // Records lag behind what they tell of.
	stored, err := promises.Capture(s.ctx, s.cp)
	must(p.t, err)
	text, err := yaml.Marshal(stored)
	must(p.t, err)
	// The identity starts with the name of the machine that records.
	text = bytes.ReplaceAll(text, []byte(*stored.Lease.HolderIdentity), []byte("released-leader"))
	must(p.t, p.Write(file, text))
}

func (p promised) keepServed(s *releaseStage, anonymous portClient) {
	p.t.Helper()
	monitor := anonymous.withToken(s.cp.TokenFor("prometheus", monitoringGroup))
	p.keep("metrics.txt", func(f promises.Facts) { must(p.t, f.AddMetrics(monitor.await("/metrics", http.StatusOK))) })
	p.keep("routes.txt", func(f promises.Facts) {
		for _, path := range []string{
			"/healthz", "/livez", "/livez/loop", "/readyz", "/readyz/cluster", "/metrics", "/metrics/slis",
			"/configz", "/flagz", "/statusz", "/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/symbol",
		} {
			forAdministrator, _ := anonymous.withCertificate(s.cp.Config).get(path)
			if forAdministrator == http.StatusOK {
				forAnybody, _ := anonymous.get(path)
				f.Add("%s answers 200 to an administrator and %d to anybody", path, forAnybody)
			}
		}
	})
}

// keepCommands is for a cluster that nobody leads.
func (p promised) keepCommands(s *releaseStage) {
	p.t.Helper()
	stranger, err := s.cp.ConfigFor("stranger")
	must(p.t, err)
	p.keep("commands.txt", func(f promises.Facts) {
		for _, line := range []string{
			"--version", "--no-such-flag", "--node-eviction-rate=-1", "no-such-command",
			"status", "status nowhere", "status -o xml", "pause", "pause --for=1m --reason=test", "resume",
		} {
			f.Add("%s exits with %d for an operator", line, s.runAs(s.operator, p.subject, line).ExitCode)
		}
		f.Add("check exits with %d for the manager", s.runAs(s.manager, p.subject, "check").ExitCode)
		f.Add("check exits with %d for a stranger", s.runAs(stranger, p.subject, "check").ExitCode)
		must(p.t, f.AddShape("status with no leader", json.RawMessage(s.operate(p.subject, "status drained -o json"))))
	})
}
