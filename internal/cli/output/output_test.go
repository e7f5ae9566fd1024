package output

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

// A YAML parser reads both formats here, as kubectl and yq would.
func TestAnyTextSurvivesBothFormats(t *testing.T) {
	texts := []string{
		"", "<<", "~", "no", "1e3", "010",
		" a\nb", "\ta\n b\n\n", "a: b #c", "---\n", "\U0001F600\U0010FFFF",
	}
	for r := range rune(0x10000) {
		ordinary := r > unicode.MaxLatin1 && unicode.IsPrint(r) || unicode.Is(unicode.Co, r)
		if utf8.ValidRune(r) && !ordinary {
			texts = append(texts, string(r), "a "+string(r)+" b\n"+string(r))
		}
	}
	for _, format := range []Format{JSON, YAML} {
		var printed bytes.Buffer
		if err := format.Encode(&printed, texts); err != nil {
			t.Fatalf("%s: %v", format, err)
		}
		var read []string
		if err := yaml.Unmarshal(printed.Bytes(), &read); err != nil {
			t.Fatalf("%s: %v", format, err)
		}
		if !slices.Equal(read, texts) {
			for i := range min(len(read), len(texts)) {
				if read[i] != texts[i] {
					t.Errorf("%s: %+q became %+q", format, texts[i], read[i])
				}
			}
			t.Errorf("%s: the texts differ", format)
		}
		if strings.ContainsFunc(printed.String(), func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("%s has a raw control character", format)
		}
	}
}
