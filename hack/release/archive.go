package main

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path"
)

type file struct {
	name    string
	mode    int64
	content []byte
}

// readTree returns the files under dir in lexical order, named from prefix.
func readTree(dir, prefix string) ([]file, error) {
	var files []file
	tree := os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		files = append(files, file{path.Join(prefix, name), 0o644, content})
		return err
	})
	return files, err
}

// tar leaves out all that varies between machines: owners, umask and times.
func (r release) tar(prefix string, files []file) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		header := &tar.Header{Name: path.Join(prefix, f.name), Mode: f.mode, Size: int64(len(f.content)), ModTime: r.time}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}
