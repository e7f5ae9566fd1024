package integration

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"net/http"
	"os"
	"path/filepath"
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
		t.Run(release.Name, func(t *testing.T) { test(t, promised{release, t, build.Binary, build.Source}) })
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
	for deadline := time.Now().Add(2 * slack); ; time.Sleep(monitorPeriod) {
		late, found := time.Now().After(deadline), promises.Facts{}
		observe(found)
		missing := want.MissingFrom(found)
		if len(missing) == 0 {
			return
		}
		if late {
			t.Errorf("%s: no longer true:\n%s", what, strings.Join(missing, "\n"))
			return
		}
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

// What the checkout stores must have all that the release stored, or a rollback could not read it.
func TestPromisedOutputAndRecordsUnderTheReleasedRBAC(t *testing.T) {
	forEachRelease(t, func(t *testing.T, p promised) {
		if p.recording() {
			rbac, err := os.ReadFile(filepath.Join(p.source, "manifests", promises.RBACFile))
			must(t, errors.Join(err, p.Write(promises.RBACFile, rbac)))
		}
		s := newCluster(t).newReleaseStage(p.Release, p.read(promises.RBACFile))
		port := s.newPortClient()
		leader := s.play(p.subject, port.flag())

		p.keepStored(s)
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

func (p promised) keepStored(s *releaseStage) {
	p.t.Helper()
	capture := func() promises.Stored {
		stored, err := promises.Capture(s.ctx, s.client)
		must(p.t, err)
		return stored
	}
	if p.recording() {
		time.Sleep(quiet)
		stored := capture()
		text, err := yaml.Marshal(stored)
		// The identity starts with the name of the machine that records.
		text = bytes.ReplaceAll(text, []byte(*stored.Lease.HolderIdentity), []byte("released-leader"))
		must(p.t, errors.Join(err, p.Write(storedFile, text)))
		return
	}
	released, err := promises.ParseStored(p.read(storedFile), time.Now())
	want := promises.Facts{}
	must(p.t, errors.Join(err, want.AddShape("", released)))
	expectFacts(p.t, storedFile, want, func(f promises.Facts) { must(p.t, f.AddShape("", capture())) })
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
			if status, _ := anonymous.withCertificate(s.cp.Config).get(path); status == http.StatusOK {
				status, _ = anonymous.get(path)
				f.Add("%s answers 200 to an administrator and %d to anybody", path, status)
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
