package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// dist packs stand-ins for the programs, and returns the folder with the result.
func dist(t *testing.T) string {
	t.Helper()
	var programs []string
	for _, name := range []string{"node-lifecycle-manager", "node-lifecycle-agent"} {
		program := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(program, []byte("program"), 0o600); err != nil {
			t.Fatal(err)
		}
		programs = append(programs, program)
	}
	path := strings.Join(programs, ",")
	r := release{version: "v1.2.3", time: time.Unix(1e9, 0), root: "../..", out: t.TempDir()}
	if err := r.run([]string{"dist", "amd64=" + path, "arm64=" + path}); err != nil {
		t.Fatal(err)
	}
	return r.out
}

func shell(t *testing.T, dir, script string) []byte {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func TestDistIsReproducible(t *testing.T) {
	first, second := shell(t, dist(t), "cat SHA256SUMS"), shell(t, dist(t), "cat SHA256SUMS")
	if !bytes.Equal(first, second) {
		t.Errorf("two runs differ:\n%s\n%s", first, second)
	}
}

func TestTarballHoldsTheImageThatItsManifestNames(t *testing.T) {
	dir := dist(t)
	pod := shell(t, dir, `sha256sum -c SHA256SUMS; tar -xzf *-arm64.tar.gz --strip-components=1
		test -x node-lifecycle-manager; mkdir oci; tar -xf image.tar -C oci
		test -x node-lifecycle-agent
		for blob in oci/blobs/*/*; do tar -tzf $blob 2>&1 || true; done | grep -qx node-lifecycle-agent
		cat manifests/static-pod.yaml`)
	index, err := layout.ImageIndexFromPath(filepath.Join(dir, "oci"))
	if err != nil {
		t.Fatal(err)
	}
	if err := validate.Index(index); err != nil {
		t.Fatal(err)
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		t.Fatal(err)
	}
	image := manifest.Manifests[0]
	name := image.Annotations["io.containerd.image.name"]
	if !strings.HasSuffix(name, ":v1.2.3") || !bytes.Contains(pod, []byte("image: "+name+"\n")) || image.Platform.Architecture != "arm64" {
		t.Errorf("the image is %s for %s, and the pod is:\n%s", name, image.Platform, pod)
	}
}

func TestTheChartAndTheKustomizationNameTheVersion(t *testing.T) {
	got := string(shell(t, dist(t), `tar -xzf *-arm64.tar.gz --strip-components=1
		grep -h -e ^version: -e ^appVersion: -e ' image: ' manifests/Chart.yaml manifests/kustomize/generated.yaml`))
	if strings.Count(got, "1.2.3") != 3 {
		t.Errorf("they have:\n%s", got)
	}
}

func TestVersionMustBeATag(t *testing.T) {
	err := release{version: "v1+dirty"}.run([]string{"image", "amd64=x"})
	if err == nil || !strings.Contains(err.Error(), "image tag") {
		t.Errorf("got %v", err)
	}
}
