package promises

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Facts are lines that say what a build offers. A later build may add to them, and must lose none.
type Facts map[string]struct{}

// Add adds one line.
func (f Facts) Add(format string, args ...any) { f[fmt.Sprintf(format, args...)] = struct{}{} }

// MissingFrom returns the lines that later lacks.
func (f Facts) MissingFrom(later Facts) []string {
	return sets.List(sets.KeySet(f).Difference(sets.KeySet(later)))
}

// Text is the stored form.
func (f Facts) Text() []byte { return []byte(strings.Join(sets.List(sets.KeySet(f)), "\n") + "\n") }

// ParseFacts reads the stored form.
func ParseFacts(text []byte) Facts {
	f := Facts{}
	for line := range strings.Lines(string(text)) {
		f.Add("%s", strings.TrimSpace(line))
	}
	return f
}

var (
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?  .*(?:\n {12,}.*)*`)
	defaultNote = regexp.MustCompile(`\(default (.*)\)$`)
	commandList = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
)

// AddHelp adds the flags in a command's help, and returns its subcommands.
func (f Facts) AddHelp(command, help string) (subcommands []string) {
	for _, flag := range flagLine.FindAllStringSubmatch(help, -1) {
		value := "(zero)"
		if note := defaultNote.FindStringSubmatch(flag[0]); note != nil {
			value = note[1]
		}
		f.Add("%s %s%s = %s", command, flag[2], flag[3], value)
		if flag[1] != "" {
			f.Add("%s %s is %s", command, flag[1], flag[2])
		}
	}
	if list := commandList.FindStringSubmatch(help); list != nil {
		for line := range strings.Lines(list[1]) {
			subcommands = append(subcommands, strings.Fields(line)[0])
		}
	}
	return subcommands
}

var (
	ownMetric = regexp.MustCompile(`^(node_collector|node_lifecycle_manager|taint_eviction_controller)_`)
	// libraryMetrics are those of our dependencies that the docs name. Their label values are not ours.
	libraryMetrics = []string{
		"rest_client_requests_total", "workqueue_depth", "leader_election_master_status",
		"process_resident_memory_bytes", "go_goroutines",
	}
)

// AddMetrics adds the names, kinds, labels, label values and buckets in a scrape.
func (f Facts) AddMetrics(scrape string) error {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(scrape))
	for name, family := range families {
		own := ownMetric.MatchString(name)
		if !own && !slices.Contains(libraryMetrics, name) {
			continue
		}
		f.Add("%s is a %s", name, strings.ToLower(family.GetType().String()))
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if own {
					f.Add("%s{%s=%q}", name, label.GetName(), label.GetValue())
				} else {
					f.Add("%s{%s}", name, label.GetName())
				}
			}
			for _, bucket := range series.GetHistogram().GetBucket() {
				f.Add("%s{le=%g}", name, bucket.GetUpperBound())
			}
		}
	}
	return err
}

var (
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)
	// freeText matches the paths of prose and of identities, whose content is no promise.
	freeText = regexp.MustCompile(
		`(\.(message|detail|saw|next|why|failure|warnings\[\]|leader|holderIdentity)|^status[^.]*\.version)$`)
)

// AddShape adds a line for each leaf of a value's JSON: its path, and its content or, where that
// differs from run to run, its type.
func (f Facts) AddShape(path string, value any) error {
	return walk(path, value, func(path string, leaf any) {
		text, isText := leaf.(string)
		_, isNumber := leaf.(float64)
		switch {
		case isNumber:
			f.Add("%s is a number", path)
		case freeText.MatchString(path) && isText:
			f.Add("%s is text", path)
		case text != "" && timestamp.FindString(text) == text:
			f.Add("%s is a time", path)
		default:
			f.Add("%s = %#v", path, leaf)
		}
	})
}

// AddContent is AddShape with the content of every leaf.
func (f Facts) AddContent(path string, value any) error {
	return walk(path, value, func(path string, leaf any) { f.Add("%s = %#v", path, leaf) })
}

func walk(path string, value any, visit func(path string, leaf any)) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var plain any
	if err := json.Unmarshal(encoded, &plain); err != nil {
		return err
	}
	walkPlain(path, plain, visit)
	return nil
}

func walkPlain(path string, value any, visit func(path string, leaf any)) {
	switch value := value.(type) {
	case nil:
		return
	case map[string]any:
		for key, field := range value {
			walkPlain(path+"."+key, field, visit)
		}
	case []any:
		for _, element := range value {
			walkPlain(path+"["+labelOf(element)+"]", element, visit)
		}
	default:
		visit(path, value)
	}
}

// labelOf tells conditions and taints apart. The elements of other lists are pooled.
func labelOf(element any) string {
	fields, _ := element.(map[string]any)
	var parts []string
	for _, key := range []string{"type", "key", "effect"} {
		if part, ok := fields[key].(string); ok {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ":")
}
