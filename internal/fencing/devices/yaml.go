package devices

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// We walk the YAML tree ourselves. The library's decoder takes quadratic time to find duplicate keys, gives up on
// the whole file for one of them, and quotes values in its errors, which may be passwords.

const (
	// maxPunctuation bounds the memory that the parser takes. A full device file has half as much.
	maxPunctuation = 300_000
	// maxExpandedBytes and maxDepth bound what aliases expand to. Each value counts its text and valueOverhead.
	maxExpandedBytes = 16 << 20
	valueOverhead    = 16
	maxDepth         = 32

	maxValueBytes = 4 << 10
)

var (
	anchorName = regexp.MustCompile(`anchor '.*'`)
	plainWord  = regexp.MustCompile(`^[\w.-]{1,253}$`)
)

// value is a part of the file, with the path by which errors name it. A value that is absent has no node.
type value struct {
	path string
	node *yaml.Node
}

// pair is a key of a mapping, and its value.
type pair struct {
	key string
	value
}

// parseDocument returns the one YAML document in text.
func parseDocument(text []byte) (value, error) {
	if countPunctuation(text) > maxPunctuation {
		return value{}, fmt.Errorf("it is over the limit of %d keys, items and brackets", maxPunctuation)
	}
	var root value
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			// A password that starts with * is taken for an alias.
			cause := anchorName.ReplaceAllString(err.Error(), "anchor")
			return value{}, errors.New("it is not valid YAML: " + strings.TrimPrefix(cause, "yaml: "))
		}
		next := newValue("", document.Content[0])
		if next.isNull() {
			continue
		}
		if !root.isNull() {
			return value{}, errors.New("it has a second YAML document: put all nodes into one")
		}
		if _, err := expandedSize(next.node, 0); err != nil {
			return value{}, err
		}
		root = next
	}
}

// countPunctuation counts the marks that can start a YAML value.
func countPunctuation(text []byte) int {
	count := 0
	for _, mark := range []string{",", ":", "?", "[", "{", "- ", "-\n", "-\r"} {
		count += bytes.Count(text, []byte(mark))
	}
	return count
}

// expandedSize measures a tree with its aliases written out, and stops as soon as it is over a limit.
func expandedSize(node *yaml.Node, depth int) (int, error) {
	if depth > maxDepth {
		return 0, fmt.Errorf("line %d is nested over the limit of %d levels", node.Line, maxDepth)
	}
	node = resolveAlias(node)
	total := valueOverhead + len(node.Value)
	for _, child := range node.Content {
		size, err := expandedSize(child, depth+1)
		if err != nil {
			return 0, err
		}
		total += size
		if total > maxExpandedBytes {
			return 0, fmt.Errorf("with its aliases written out, it is over the limit of %d MiB", maxExpandedBytes>>20)
		}
	}
	return total, nil
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func newValue(path string, node *yaml.Node) value {
	return value{path: path, node: resolveAlias(node)}
}

func (v value) isNull() bool {
	return v.node == nil || v.node.ShortTag() == "!!null"
}

// errorf returns an error that says where the value is. Callers never quote the value.
func (v value) errorf(format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if v.path != "" {
		message = v.path + ": " + message
	}
	if v.node == nil {
		return errors.New(message)
	}
	return fmt.Errorf("%s (line %d)", message, v.node.Line)
}

// text returns a scalar as it is written, so that a plug 010 stays 010.
func (v value) text() (string, error) {
	switch {
	case v.isNull():
		return "", nil
	case v.node.Kind != yaml.ScalarNode:
		return "", v.errorf("want text, not a list or a mapping")
	case !strings.HasPrefix(v.node.ShortTag(), "!!"):
		return "", v.errorf("quote a value that starts with !")
	case len(v.node.Value) > maxValueBytes:
		return "", v.errorf("it is over the limit of %d KiB", maxValueBytes>>10)
	case !isOneLine(v.node.Value):
		return "", v.errorf("want a value on one line")
	}
	return v.node.Value, nil
}

func (v value) boolean() (bool, error) {
	text, err := v.text()
	if err != nil {
		return false, err
	}
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off", "":
		return false, nil
	}
	return false, v.errorf("want true or false")
}

func (v value) list() ([]value, error) {
	if v.isNull() {
		return nil, nil
	}
	if v.node.Kind != yaml.SequenceNode {
		return nil, v.errorf("want a list, in which each item starts with a dash")
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = newValue(fmt.Sprintf("%s[%d]", v.path, i), node)
	}
	return items, nil
}

// pairs returns up to limit pairs of a mapping, with those that it merges in by <<. Duplicate keys are kept.
func (v value) pairs(limit int) ([]pair, error) {
	if v.isNull() {
		return nil, nil
	}
	if v.node.Kind != yaml.MappingNode {
		return nil, v.errorf("want a mapping of keys to values")
	}
	var pairs []pair
	var merged []*yaml.Node
	for keyAndValue := range slices.Chunk(v.node.Content, 2) {
		key := resolveAlias(keyAndValue[0])
		node := resolveAlias(keyAndValue[1])
		switch {
		case key.ShortTag() != "!!merge":
			pairs = append(pairs, v.child(key.Value, node))
		case node.Kind == yaml.SequenceNode:
			merged = append(merged, node.Content...)
		default:
			merged = append(merged, node)
		}
		if len(pairs) > limit {
			return nil, v.tooManyKeys(limit)
		}
	}
	return v.merge(pairs, merged, limit)
}

// merge adds the pairs of other mappings, where the key is not there yet.
func (v value) merge(pairs []pair, others []*yaml.Node, limit int) ([]pair, error) {
	present := map[string]bool{}
	for _, p := range pairs {
		present[p.key] = true
	}
	for _, other := range others {
		more, err := newValue(v.path, other).pairs(limit)
		if err != nil {
			return nil, err
		}
		more = slices.DeleteFunc(more, func(p pair) bool { return present[p.key] })
		for _, p := range more {
			present[p.key] = true
		}
		pairs = append(pairs, more...)
		if len(pairs) > limit {
			return nil, v.tooManyKeys(limit)
		}
	}
	return pairs, nil
}

func (v value) tooManyKeys(limit int) error {
	return v.errorf("it is over the limit of %d keys", limit)
}

// child leaves an odd key out of the path. Such a key may be a password: YAML makes keys without values
// of both {password:secret} and the end of {password: sec,ret}.
func (v value) child(key string, node *yaml.Node) pair {
	child := newValue(v.path, node)
	if plainWord.MatchString(key) && !child.isNull() {
		child.path = strings.TrimPrefix(v.path+"."+key, ".")
	}
	return pair{key: key, value: child}
}

// fields returns the values of a mapping by key, with an absent value for each known key that it lacks.
func (v value) fields(known ...string) (map[string]value, error) {
	const maxFields = 16
	pairs, err := v.pairs(maxFields)
	if err != nil {
		return nil, err
	}
	fields := map[string]value{}
	for _, key := range known {
		fields[key] = value{path: strings.TrimPrefix(v.path+"."+key, ".")}
	}
	for _, p := range pairs {
		field, isKnown := fields[p.key]
		if !isKnown {
			return nil, p.errorf("unknown field, want one of %s", strings.Join(known, ", "))
		}
		if field.node != nil {
			return nil, p.errorf("%s is given twice", p.key)
		}
		field.node = p.node
		fields[p.key] = field
	}
	return fields, nil
}

func isOneLine(text string) bool { return !strings.ContainsAny(text, "\n\r\x00") }
