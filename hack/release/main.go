// Command release packs built binaries into OCI archives and tarballs. The
// same inputs always give the same bytes. `make image` and `make dist` run it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// A version is used as it is for an image tag and in file names.
var validVersion = regexp.MustCompile(`^\w[\w.-]{0,127}$`)

// release is what all artifacts of one run share.
type release struct {
	version string
	time    time.Time
	root    string // of the repository
	out     string
	user    string // of the image
}

// binary is a static Linux executable, and those that ship beside it. Its image takes its file's name.
type binary struct {
	name, arch string
	// programs has its own file first.
	programs []file
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "version to tag and name the artifacts with")
	flag.StringVar(&r.root, "root", ".", "the repository")
	flag.StringVar(&r.out, "out", "dist", "folder to write to")
	flag.StringVar(&r.user, "user", "65532:65532", "user that the image runs as")
	epoch := flag.Int64("epoch", 1, "time of every file, in Unix seconds")
	flag.Parse()
	r.time = time.Unix(*epoch, 0).UTC()
	if err := r.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func (r release) run(args []string) error {
	if len(args) < 2 || args[0] != "image" && args[0] != "dist" {
		return errors.New("usage: release -version VERSION [flags] image|dist ARCH=BINARY[,BINARY] (one for each ARCH)")
	}
	if !validVersion.MatchString(r.version) {
		return fmt.Errorf("version %q cannot be an image tag: want letters, digits, '.', '_' and '-'", r.version)
	}
	var binaries []binary
	for _, arg := range args[1:] {
		arch, paths, ok := strings.Cut(arg, "=")
		if !ok {
			return fmt.Errorf("got %q, want ARCH=BINARY", arg)
		}
		var programs []file
		for path := range strings.SplitSeq(paths, ",") {
			content, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			programs = append(programs, file{filepath.Base(path), 0o755, content})
		}
		binaries = append(binaries, binary{programs[0].name, arch, programs})
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	if args[0] == "image" {
		return r.writeImages(binaries)
	}
	return r.writeTarballs(binaries)
}

func (r release) baseName(b binary) string {
	return fmt.Sprintf("%s-%s-linux-%s", b.name, r.version, b.arch)
}

func (r release) write(name string, content []byte) error {
	path := filepath.Join(r.out, name)
	if err := os.WriteFile(path, content, 0o644); err != nil {
		return err
	}
	fmt.Println("Wrote", path)
	return nil
}
