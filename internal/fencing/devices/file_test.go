package devices

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const header = "apiVersion: node-lifecycle-manager.io/v1alpha1\nkind: FenceDevices\nnodes:\n"

func parseIn(t *testing.T, text string) (*File, error) {
	dir := t.TempDir()
	for name, content := range map[string]string{"password": "hunter2\r\n", "two-lines": "a\nb\n", "devices.yaml": text} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(filepath.Join(dir, "devices.yaml"))
}

func TestAFileReadsAlikeHoweverItWasSaved(t *testing.T) {
	clean, err := os.ReadFile("testdata/devices.yaml")
	if err != nil {
		t.Fatal(err)
	}
	text := string(clean)
	want, err := parseIn(t, text)
	if err != nil || want.Of("worker-2")[1].Name != "fence_apc_snmp ip=pdu-b.example plug=010" {
		t.Fatalf("got %v, %v", want.Wiring(), err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, variant := range map[string]string{
		"BOM": "\ufeff" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": utf16,
		"unquoted": strings.ReplaceAll(text, `"`, ""), "document marks": "---\n" + text + "---\n", "no last newline": strings.TrimSpace(text),
	} {
		if got, err := parseIn(t, variant); err != nil || !reflect.DeepEqual(got.Wiring(), want.Wiring()) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestABadFileIsRefusedByNodeAndField(t *testing.T) {
	const url = "url: https://bmc/redfish/v1/Systems/1"
	for nodes, want := range map[string]string{
		"  a: [{redfish: {uri: x}}]":     "nodes.a: yaml: unmarshal errors: line 4: field uri not found",
		"  a: [{redfish: hunter2}]":      "nodes.a: yaml: unmarshal errors: line 4: cannot unmarshal !!str into",
		"  a:":                           "nodes.a has 0 devices",
		"  a: [{}]":                      "nodes.a[0]: want either",
		"  A_1: [{agent: {command: x}}]": "not the name of a node",
		"  a: [{redfish: {url: bmc}}]":   "nodes.a[0].redfish.url",
		"  a: [{redfish: {url: 'https://u:hunter2@bmc/s'}}]":                                                                                           "nodes.a[0].redfish.url",
		"  a: [{redfish: {" + url + ", username: u}}]":                                                                                                 "want both username and passwordFile",
		"  a: [{redfish: {" + url + ", username: u, passwordFile: none}}]":                                                                             "nodes.a[0].redfish.passwordFile",
		"  a: [{redfish: {" + url + ", caFile: password}}]":                                                                                            "holds no certificate",
		"  a: [{agent: {command: x, passwordFile: two-lines}}]":                                                                                        "must hold one line",
		"  a: [{agent: {command: x, parameters: {Action: reboot}}}]":                                                                                   "nodes.a[0].agent.parameters.Action",
		"  a: [{agent: {command: x, parameters: {option: reboot}}}]":                                                                                   "the manager sets the action",
		`  a: [{agent: {command: x, parameters: {plug: "7\naction=reboot"}}}]`:                                                                         "nodes.a[0].agent.parameters.plug",
		`  a: [{agent: {command: x, parameters: {plug: "7\raction=reboot"}}}]`:                                                                         "on one line",
		`  a: [{agent: {command: x, parameters: {"action=reboot#": x}}}]`:                                                                              "a name may have only",
		"  a: [{agent: {command: x, parameters: {plug: }}}]":                                                                                           "each needs a value",
		"  a: [{agent: {command: x, parameters: {password: x,hunter2}}}]":                                                                              "each needs a value",
		"  a: [{agent: {command: x, parameters: {password: *hunter2}}}]":                                                                               "unknown anchor",
		"  a: [{agent: {command: x, password:hunter2}}]":                                                                                               "field password... not found",
		"  a: [{agent: {command: x, parameters: {missing_as_off: 1}}}]":                                                                                "proves nothing",
		"  a:\n  - agent: {command: x}\n  - # agent: {command: y}":                                                                                     "nodes.a[1]: want either",
		"  a: [{agent: {command: x, parameters: {plug: 1, port: 2}}}]":                                                                                 "plug means the same",
		"  a: [{agent: {command: x}}]\n  a: [{agent: {command: y}}]":                                                                                   `key "a" already defined`,
		"  a: [{agent: {command: x}}]\n---\nnodes: {}":                                                                                                 "second YAML document",
		"#" + strings.Repeat("x", LargestFile):                                                                                                         "over the limit of 2048 KiB",
		"  a: [{redfish: {" + url + "}}]\n  b: [{redfish: {url: 'https://BMC:443/redfish/v1/Systems/1/'}}]":                                            "nodes.a[0] and nodes.b[0] are the same device",
		"  a: [{agent: {command: x, parameters: {ip: p, plug: 7}}}]\n  b: [{agent: {command: y, parameters: {ipaddr: P, port: '8,07', ipport: 161}}}]": "the same device",
	} {
		if _, err := parseIn(t, header+nodes); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%.80s: got %v, want %s", nodes, err, want)
		}
	}
}

func TestAHashFollowsAllOfAnEntryButItsPasswords(t *testing.T) {
	hash := func(parameters string) string {
		file, err := parseIn(t, header+"  a: [{agent: {command: x, passwordFile: password, parameters: {"+parameters+"}}}]")
		if err != nil {
			t.Fatal(err)
		}
		return file.Of("a")[0].ID
	}
	if first := hash("plug: 1, password: a"); first != hash("password: b, plug: 1") || first == hash("plug: 2, password: a") {
		t.Error("want the same hash for another password or folder, and another for another plug")
	}
}
