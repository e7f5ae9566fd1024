package main

import (
	"bytes"
	"errors"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// checkoutTag is the tag in the repository's own manifests/static-pod.yaml.
const checkoutTag = "dev"

func imageName(b binary, tag string) string {
	return "localhost/" + b.name + ":" + tag
}

func (r release) writeImages(binaries []binary) error {
	for _, b := range binaries {
		archive, err := r.imageArchive(b, r.version, checkoutTag)
		if err != nil {
			return err
		}
		if err := r.write(r.baseName(b)+".oci.tar", archive); err != nil {
			return err
		}
	}
	return nil
}

// image has one layer, which holds the programs alone.
func (r release) image(b binary) (v1.Image, error) {
	content, err := r.tar("", b.programs)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(content)), nil
	}, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           "linux",
		Architecture: b.arch,
		Created:      v1.Time{Time: r.time},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/" + b.name},
			Env:        []string{"PATH=/"},
			User:       r.user,
			Labels: map[string]string{
				"org.opencontainers.image.title":   b.name,
				"org.opencontainers.image.version": r.version,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: r.time}}})
}

func (r release) imageArchive(b binary, tags ...string) (archive []byte, err error) {
	image, err := r.image(b)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "oci-layout")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	index, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, err
	}
	for _, tag := range tags {
		name := imageName(b, tag)
		names := map[string]string{"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name}
		platform := v1.Platform{OS: "linux", Architecture: b.arch}
		if err := index.AppendImage(image, layout.WithAnnotations(names), layout.WithPlatform(platform)); err != nil {
			return nil, err
		}
	}
	files, err := readTree(dir, "")
	if err != nil {
		return nil, err
	}
	return r.tar("", files)
}
