package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Version is the Kubernetes release that binaries/go.mod builds.
const Version = "1.37.2"

const (
	binariesModule           = "test/controlplane/binaries"
	etcdPackage              = "go.etcd.io/etcd/server/v3"
	apiServerPackage         = "k8s.io/kubernetes/cmd/kube-apiserver"
	controllerManagerPackage = "k8s.io/kubernetes/cmd/kube-controller-manager"
	schedulerPackage         = "k8s.io/kubernetes/cmd/kube-scheduler"
)

// Binaries holds the paths of a control plane's programs.
type Binaries struct {
	Etcd, APIServer, ControllerManager string
}

func binariesIn(dir string) Binaries {
	return Binaries{
		Etcd:              filepath.Join(dir, "etcd"),
		APIServer:         filepath.Join(dir, "kube-apiserver"),
		ControllerManager: filepath.Join(dir, "kube-controller-manager"),
	}
}

// FindBinaries returns the programs in KUBEBUILDER_ASSETS if that is set, and otherwise those in the
// user's cache folder, which it builds on first use. It tells progress about any long wait.
func FindBinaries(ctx context.Context, progress io.Writer) (Binaries, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		binaries, err := BinariesFrom(ctx, dir, progress)
		if err != nil {
			return Binaries{}, fmt.Errorf("KUBEBUILDER_ASSETS: %w", err)
		}
		return binaries, nil
	}
	return cachedBinaries(ctx, progress, etcdPackage, apiServerPackage, controllerManagerPackage)
}

// FindScheduler returns the cached kube-scheduler. Only the benchmark needs one, so only it pays for the build.
func FindScheduler(ctx context.Context, progress io.Writer) (string, error) {
	binaries, err := cachedBinaries(ctx, progress, schedulerPackage)
	return binaries.scheduler(), err
}

func (b Binaries) scheduler() string {
	return filepath.Join(filepath.Dir(b.APIServer), "kube-scheduler")
}

// BinariesFrom returns the programs in dir. If dir has no etcd, the cached one stands in.
func BinariesFrom(ctx context.Context, dir string, progress io.Writer) (Binaries, error) {
	binaries := binariesIn(dir)
	if _, err := os.Stat(binaries.APIServer); err != nil {
		return Binaries{}, err
	}
	if exists(binaries.Etcd) {
		return binaries, nil
	}
	cached, err := cachedBinaries(ctx, progress, etcdPackage)
	if err != nil {
		return Binaries{}, err
	}
	binaries.Etcd = cached.Etcd
	return binaries, nil
}

// CacheDir is where the programs of a Kubernetes version are kept, in a folder named bin.
func CacheDir(version string) (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "node-lifecycle-manager", "kubernetes-"+version), err
}

// RepositoryRoot finds the checkout that holds the working directory.
func RepositoryRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for !exists(filepath.Join(dir, binariesModule, "go.mod")) {
		if dir == filepath.Dir(dir) {
			return "", errors.New("run this from inside a checkout of node-lifecycle-manager")
		}
		dir = filepath.Dir(dir)
	}
	return dir, nil
}

// cachedBinaries builds those of the packages that are missing from the cache.
func cachedBinaries(ctx context.Context, progress io.Writer, packages ...string) (Binaries, error) {
	dir, err := CacheDir(Version)
	if err != nil {
		return Binaries{}, err
	}
	if err := os.MkdirAll(filepath.Join(dir, "bin"), 0o755); err != nil {
		return Binaries{}, err
	}
	binaries := binariesIn(filepath.Join(dir, "bin"))
	lock, err := lockFile(ctx, filepath.Join(dir, "lock"), progress)
	if err != nil {
		return Binaries{}, err
	}
	defer func() { _ = lock.Close() }()
	paths := map[string]string{
		etcdPackage:              binaries.Etcd,
		apiServerPackage:         binaries.APIServer,
		controllerManagerPackage: binaries.ControllerManager,
		schedulerPackage:         binaries.scheduler(),
	}
	for _, pkg := range packages {
		if exists(paths[pkg]) {
			continue
		}
		if err := build(ctx, pkg, paths[pkg], progress); err != nil {
			return Binaries{}, err
		}
	}
	return binaries, nil
}

// build compiles a package to path. The file appears only when it is whole.
func build(ctx context.Context, pkg, path string, progress io.Writer) error {
	root, err := RepositoryRoot()
	if err != nil {
		return err
	}
	name := filepath.Base(path)
	dir := filepath.Dir(path)
	_, _ = fmt.Fprintf(progress, "Building %s into %s. This happens once, and takes minutes.\n", name, dir)
	work, err := os.MkdirTemp(dir, "build-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	partial := filepath.Join(work, name)
	cmd := exec.CommandContext(ctx, "go", "build", "-o", partial,
		"-ldflags", "-s -w -X k8s.io/component-base/version.gitVersion=v"+Version, pkg)
	cmd.Dir = filepath.Join(root, binariesModule)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOTMPDIR="+work)
	if err := runWithProgress(cmd, name, progress); err != nil {
		return fmt.Errorf("building %s: %w", name, err)
	}
	return os.Rename(partial, path)
}

// runWithProgress runs a build, and says twice a minute that it is still going.
func runWithProgress(cmd *exec.Cmd, name string, progress io.Writer) error {
	cmd.Stdout = progress
	cmd.Stderr = progress
	began := time.Now()
	finished := make(chan error)
	go func() { finished <- cmd.Run() }()
	for {
		select {
		case err := <-finished:
			return err
		case <-time.After(30 * time.Second):
			_, _ = fmt.Fprintf(progress, "  still building %s (%s)\n", name, time.Since(began).Round(time.Second))
		}
	}
}

// lockFile holds an exclusive lock until the returned file is closed or this process dies.
func lockFile(ctx context.Context, path string, progress io.Writer) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	const attemptsInASecond = 10
	for attempt := 0; ctx.Err() == nil; attempt++ {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(fmt.Errorf("locking %s: %w", path, err), file.Close())
		}
		if attempt == attemptsInASecond {
			_, _ = fmt.Fprintln(progress, "Waiting for another process to finish building the control plane.")
		}
		time.Sleep(time.Second / attemptsInASecond)
	}
	return nil, errors.Join(ctx.Err(), file.Close())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
