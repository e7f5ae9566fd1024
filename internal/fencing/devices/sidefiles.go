package devices

import (
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxPasswordBytes = 4 << 10
	// maxRechecks bounds the cost of one poll. A device file that names more side files has them checked in turns.
	maxRechecks = 500
)

// sideFiles are the password files and CA files that a device file names. Each is checked once for all its users.
type sideFiles struct {
	folder  string
	byUse   map[sideFileUse]*sideFile
	queue   []*sideFile
	caFiles *caFiles
	// secrets take the place of password files in some entries.
	secrets *secrets
}

// sideFileUse is a path and what it should hold, since one file may be good for one use and bad for another.
type sideFileUse struct{ path, content string }

// sideFile is one file, and the result of its latest check.
type sideFile struct {
	path  string
	check func(path string) error
	err   error
}

// reference is a field of an entry that names a side file. A field that is not given has no file.
type reference struct {
	field string
	file  *sideFile
}

func newSideFiles(folder string, secrets *secrets) *sideFiles {
	return &sideFiles{folder: folder, byUse: map[sideFileUse]*sideFile{}, caFiles: newCAFiles(), secrets: secrets}
}

func (s *sideFiles) addPasswordFile(field value) (reference, error) {
	return s.add(field, "password", func(path string) error {
		_, err := readPassword(path)
		return err
	})
}

func (s *sideFiles) addCAFile(field value) (reference, error) {
	return s.add(field, "certificates", func(path string) error {
		_, err := s.caFiles.load(path)
		return err
	})
}

// add fails only if the field is no path. A file that is missing may yet appear.
func (s *sideFiles) add(field value, content string, check func(path string) error) (reference, error) {
	path, err := field.text()
	if err != nil || path == "" {
		return reference{}, err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.folder, path)
	}
	use := sideFileUse{path: filepath.Clean(path), content: content}
	if s.byUse[use] == nil {
		file := &sideFile{path: use.path, check: check, err: check(use.path)}
		s.byUse[use] = file
		s.queue = append(s.queue, file)
	}
	return reference{field: field.path, file: s.byUse[use]}, nil
}

// recheck checks the files whose turn it is, and reports whether any result has changed.
func (s *sideFiles) recheck() bool {
	changed := false
	for range min(len(s.queue), maxRechecks) {
		file := s.queue[0]
		s.queue = append(s.queue[1:], file)
		err := file.check(file.path)
		if !sameError(err, file.err) {
			changed = true
		}
		file.err = err
	}
	return changed
}

func sameError(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

func (r reference) isGiven() bool { return r.file != nil }

func (r reference) lastError() error {
	if !r.isGiven() || r.file.err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", r.field, r.file.err)
}

// password reads the file anew at each use, so that a new password needs no restart.
func (r reference) password() (string, error) {
	if !r.isGiven() {
		return "", nil
	}
	return readPassword(r.file.path)
}

func readPassword(path string) (string, error) {
	text, err := readUpTo(path, maxPasswordBytes)
	if err != nil {
		return "", err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	password := strings.TrimRight(string(text), "\r\n")
	if password == "" || !isOneLine(password) {
		return "", fmt.Errorf("%s must have just one line", path)
	}
	return password, nil
}
