// Package promises holds what each release offered and stored, and the means to compare a later
// build with that. The tests are in test/integration; README.md says how to record a release.
package promises

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

const releasesDir = "test/promises/testdata"

// Release is one folder of test data.
type Release struct {
	// Name is the release's tag or commit.
	Name string
	root string
}

// Named returns a release, which need not have been recorded yet.
func Named(name string) (Release, error) {
	root, err := controlplane.RepositoryRoot()
	return Release{Name: name, root: root}, err
}

// Releases returns those that have been recorded.
func Releases() ([]Release, error) {
	root, err := controlplane.RepositoryRoot()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Join(root, releasesDir))
	if err != nil {
		return nil, err
	}
	var releases []Release
	for _, entry := range entries {
		if entry.IsDir() {
			releases = append(releases, Release{Name: entry.Name(), root: root})
		}
	}
	if len(releases) == 0 {
		return nil, fmt.Errorf("%s holds no release", releasesDir)
	}
	return releases, nil
}

func (r Release) path(file string) string { return filepath.Join(r.root, releasesDir, r.Name, file) }

// Read returns a recorded file.
func (r Release) Read(file string) ([]byte, error) { return os.ReadFile(r.path(file)) }

// Write records a file.
func (r Release) Write(file string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(r.path(file)), 0o755); err != nil {
		return err
	}
	return os.WriteFile(r.path(file), content, 0o644)
}

// Build is a release's source and the binary made from it.
type Build struct {
	Source string
	Binary harness.Binary
}

// Build makes the release from its commit, once, in the user's cache folder. Only recording needs it.
func (r Release) Build(ctx context.Context) (Build, error) {
	commit, err := run(ctx, r.root, "git", "rev-parse", "--verify", "--quiet", r.Name+"^{commit}")
	if err != nil {
		return Build{}, fmt.Errorf("finding the commit of %s: %w", r.Name, err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return Build{}, err
	}
	dir := filepath.Join(cache, "node-lifecycle-manager", "releases", commit)
	build := Build{Source: dir, Binary: harness.Binary(filepath.Join(dir, "bin", "node-lifecycle-manager"))}
	if _, err := os.Stat(dir); err == nil {
		return build, nil
	}
	return build, r.buildInto(ctx, commit, dir)
}

// buildInto makes dir appear whole, so that concurrent and interrupted runs do no harm.
func (r Release) buildInto(ctx context.Context, commit, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "build-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	archive := filepath.Join(work, "source.tar")
	if _, err := run(ctx, r.root, "git", "archive", "--output", archive, commit); err != nil {
		return err
	}
	if _, err := run(ctx, work, "tar", "-xf", archive); err != nil {
		return err
	}
	_, err = run(ctx, work, "go", "build", "-buildvcs=false", "-o", "bin/", "./cmd/node-lifecycle-manager")
	if err != nil {
		return err
	}
	if err := os.Rename(work, dir); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

func goEnvironment() []string { return append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off") }

func run(ctx context.Context, dir, name string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	cmd.Env = goEnvironment()
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}
