package devices

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const maxParameters = 64

var (
	parameterName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,63}$`)
	// secretWords are in the names of the parameters in which agents take passwords.
	secretWords = []string{"pass", "pw", "secret", "token", "credential", "community", "key", "hexadecimal_kg"}
	// embeddedLogin matches the start of a value such as https://user:password@host. Its group is the password.
	embeddedLogin = regexp.MustCompile(`^(?:\w+://)?[^:/]*:(.+)@`)

	// currentNames has the current name of each parameter that has had another.
	currentNames = map[string]string{
		"ipaddr": "ip", "hostname": "ip",
		"port": "plug", "blade": "plug", "modulename": "plug",
		"login": "username", "passwd": "password",
		"option": "action",
	}

	// switches are the parameters that take no value on a command line, which medik8s writes as `--lanplus: ""`.
	// On standard input an agent ignores them unless they are 1. We guess that for no others: plug 1 is a machine.
	switches = []string{
		"lanplus", "ssl", "ssl_secure", "ssl_insecure", "notls", "tls1.0", "ssh", "secure", "inet4_only", "inet6_only",
		"use_sudo", "sudo", "verbose", "quiet", "insecure", "msi", "use_cookies", "disable_http_filter", "disable_ssl",
	}
)

// parameter is one option of a fence agent.
type parameter struct {
	// key is what the agent is given, and name the one spelling by which we know the option.
	key   string
	name  string
	value string
}

type parameters []parameter

func readParameters(field value) (parameters, error) {
	pairs, err := field.pairs(maxParameters)
	if err != nil {
		return nil, err
	}
	var all parameters
	for _, pair := range pairs {
		p, err := readParameter(pair)
		if err != nil {
			return nil, err
		}
		// An agent would silently take the last of the two.
		if all.has(p.name) {
			return nil, pair.errorf("%s is given twice, perhaps under two of its names", p.name)
		}
		all = append(all, p)
	}
	return all, nil
}

func readParameter(pair pair) (parameter, error) {
	key := strings.TrimPrefix(pair.key, "--")
	if !parameterName.MatchString(key) {
		return parameter{}, pair.errorf("want an option's long name, such as ip or --ip")
	}
	text, err := pair.text()
	if err != nil {
		return parameter{}, err
	}
	p := parameter{key: key, name: currentName(key), value: text}
	if p.value == "" && slices.Contains(switches, p.name) {
		p.value = "1"
	}
	switch {
	case p.name == "action":
		return parameter{}, pair.errorf("the manager sets the action, so leave this out")
	case p.name == "missing_as_off":
		return parameter{}, pair.errorf("a plug that is not found proves nothing, so leave this out")
	case p.bareValue() == "":
		return parameter{}, pair.errorf("want a value: write 1 to turn an option on, and quote a value with a comma")
	case p.name == "ip" && strings.ContainsAny(p.value, "@?"):
		return parameter{}, pair.errorf("want no user, password or query in it; use username and passwordFile")
	}
	return p, nil
}

func currentName(key string) string {
	name := strings.ReplaceAll(strings.ToLower(key), "-", "_")
	if current, renamed := currentNames[name]; renamed {
		return current
	}
	return name
}

// bareValue is the value without the spaces and quotes around it, which agents drop.
func (p parameter) bareValue() string { return strings.Trim(p.value, " \t\"") }

// publicValue is the value without any login in it.
func (p parameter) publicValue() string {
	if !strings.Contains(p.value, "@") {
		return p.bareValue()
	}
	return embeddedLogin.ReplaceAllString(p.bareValue(), "")
}

func (p parameter) nameHasAny(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(p.name, word) })
}

func (p parameter) isSecret() bool { return p.nameHasAny(secretWords) }

func (p parameter) isPasswordScript() bool { return strings.HasSuffix(p.name, "_script") }

func (p parameter) secrets() []string {
	if p.isSecret() {
		return []string{p.value}
	}
	match := embeddedLogin.FindStringSubmatch(p.bareValue())
	if match == nil {
		return nil
	}
	password := match[1]
	if decoded, err := url.PathUnescape(password); err == nil {
		return []string{password, decoded}
	}
	return []string{password}
}

func (all parameters) has(name string) bool { return all.get(name) != "" }

// get returns a parameter's public value, or "" if it is not given.
func (all parameters) get(name string) string {
	for _, p := range all {
		if p.name == name {
			return p.publicValue()
		}
	}
	return ""
}

// lines returns the parameters as an agent reads them.
func (all parameters) lines() []string {
	var lines []string
	for _, p := range all {
		lines = append(lines, fmt.Sprintf("%s=%s", p.key, p.value))
	}
	return lines
}
