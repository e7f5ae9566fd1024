package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// checkoutChart is the chart's version in a checkout, and in a release whose own is not semantic, as Helm demands.
const checkoutChart = "0.0.0"

var semantic = regexp.MustCompile(`^v?\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func (r release) writeTarballs(binaries []binary) error {
	var sums []byte
	for _, b := range binaries {
		content, err := r.tarball(b)
		if err != nil {
			return err
		}
		name := r.baseName(b) + ".tar.gz"
		if err := r.write(name, content); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name)
	}
	return r.write("SHA256SUMS", sums)
}

// tarball holds all that an install needs: the programs, their image, and manifests that name that image.
func (r release) tarball(b binary) ([]byte, error) {
	image, err := r.imageArchive(b, r.version)
	if err != nil {
		return nil, err
	}
	manifests, err := readTree(filepath.Join(r.root, "manifests"), "manifests")
	if err != nil {
		return nil, err
	}
	stamp := strings.NewReplacer(imageName(b, checkoutTag), imageName(b, r.version),
		"appVersion: "+checkoutTag, fmt.Sprintf("appVersion: %q", r.version),
		"version: "+checkoutChart, "version: "+cmp.Or(strings.TrimPrefix(semantic.FindString(r.version), "v"), checkoutChart))
	for i, manifest := range manifests {
		manifests[i].content = []byte(stamp.Replace(string(manifest.content)))
	}

	archive, err := r.tar(r.baseName(b), slices.Concat(manifests, b.programs, []file{{"image.tar", 0o644, image}}))
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	if _, err := w.Write(archive); err != nil {
		return nil, err
	}
	err = w.Close()
	return out.Bytes(), err
}
