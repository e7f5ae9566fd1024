package devices

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const (
	maxMessageLength = 300

	// anyEscape matches one character as Python, JSON, a URL, XML or a shell escapes it, once or several times over.
	anyEscape = `(?:\\+(?:x[0-9a-f]{2}|u[0-9a-f]{4,8}|[0-7]{3}|[abfnrtv])|%(?:25)*[0-9a-f]{2}|&#?\w+;)+` +
		`|\+|\\*'\\*"\\*'\\*"\\*'|'\\+''`
	base64Letters = `[a-z0-9+/_=-]*`
)

// redact replaces each secret in a text by ***, however it is spelled. Devices and agents repeat what they were told.
func redact(text string, secrets []string) string {
	var patterns []string
	for _, secret := range secrets {
		// Agents drop the spaces and quotes around a value.
		if core := strings.Trim(secret, ` "`); core != "" {
			patterns = append(patterns, escapedPattern(core))
		}
		patterns = append(patterns, hex.EncodeToString([]byte(secret)))
		patterns = append(patterns, base64Patterns(secret)...)
	}
	if len(patterns) == 0 {
		return text
	}
	spellings, err := regexp.Compile("(?i)" + strings.Join(patterns, "|"))
	if err != nil {
		return "the error is withheld, since the passwords are too long to be taken out of it"
	}
	// One secret may be the start of another.
	spellings.Longest()
	return spellings.ReplaceAllString(text, "***")
}

// escapedPattern matches a secret in which any character but an ASCII letter or digit may be escaped.
func escapedPattern(secret string) string {
	var pattern strings.Builder
	for _, r := range secret {
		neverEscaped := r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
		if neverEscaped {
			pattern.WriteRune(r)
		} else {
			fmt.Fprintf(&pattern, `(?:\\*%s|%s)`, regexp.QuoteMeta(string(r)), anyEscape)
		}
	}
	return pattern.String()
}

// base64Patterns match each word of base64 that holds a secret, such as that of "user:secret".
// Base64 takes three bytes at a time, so there is a spelling for each of the three places where the secret can start.
func base64Patterns(secret string) []string {
	eitherAlphabet := strings.NewReplacer("+", "[+-]", "/", "[/_]")
	var patterns []string
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), secret...))
		// A letter has 6 bits. Those at the two ends also depend on the secret's neighbours.
		first := (offset*8 + 5) / 6
		end := (offset + len(secret)) * 8 / 6
		if end-first >= 2 {
			patterns = append(patterns, base64Letters+eitherAlphabet.Replace(encoded[first:end])+base64Letters)
		}
	}
	return patterns
}

// tidyMessage makes one short line of printable text, for logs, events and the status.
func tidyMessage(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	})
	return fmt.Sprintf("%.*s", maxMessageLength, strings.Join(words, " "))
}
