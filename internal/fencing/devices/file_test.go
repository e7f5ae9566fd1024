package devices

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	goodNode  = "\n  good: [{agent: {command: good}}]\n"
	systemURL = "url: https://bmc.example/redfish/v1/Systems/1"
)

func agentWith(parameters string) string {
	return "{agent: {command: x, parameters: {" + parameters + "}}}"
}

func redfishWith(fields string) string { return "{redfish: {" + fields + "}}" }

func TestAFileReadsAlikeHoweverItWasSaved(t *testing.T) {
	clean, err := os.ReadFile("testdata/devices.yaml")
	must(t, err)
	text := string(clean)
	want, err := Load(t.Context(), "testdata/devices.yaml", nil)
	must(t, err)
	if name := want.Of("worker-2")[1].Name; name != "fence_apc_snmp ip=pdu-b.example plug=010" {
		t.Errorf("got the name %q", name)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	must(t, err)
	withMerges := strings.NewReplacer(
		"{command: /usr/sbin/fence_apc_snmp, parameters: {ip: pdu-a",
		"&pdu {command: /usr/sbin/fence_apc_snmp, parameters: {ip: pdu-a",
		"{command: /usr/sbin/fence_apc_snmp, parameters: {ip: pdu-b",
		"{<<: *pdu, parameters: {ip: pdu-b")
	for name, variant := range map[string]string{
		"BOM":             "\ufeff" + text,
		"CRLF":            strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":          utf16,
		"unquoted":        strings.ReplaceAll(text, `"`, ""),
		"document marks":  "---\n" + text + "---\n",
		"no last newline": strings.TrimSpace(text),
		"merge keys":      withMerges.Replace(text),
	} {
		got, err := Load(t.Context(), newFolder(t).write("devices.yaml", variant), nil)
		if err != nil || !reflect.DeepEqual(got.Wiring(), want.Wiring()) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestTheSampleWithSecretsHasNoBadEntry(t *testing.T) {
	file, err := Load(t.Context(), "testdata/secrets.yaml", newFakeCluster())
	must(t, err)
	if wiring := file.Wiring(); len(wiring.ByNode) != 2 || wiring.Hosts.Namespace != "metal3" {
		t.Errorf("got %+v", wiring)
	}
}

func TestABadEntryCostsOnlyItsNode(t *testing.T) {
	for entries, want := range map[string]string{
		"":                                    "nodes.a: it has 0 devices",
		"{}":                                  "nodes.a[0]: want exactly one of agent, ipmi, redfish",
		"{agent: {command: x}}, null":         "nodes.a[1]: want exactly one",
		repeat(9, agentWith("plug: %d")+", "): "it has 9 devices, want 1 to 8",
		"{redfish: hunter2}":                  "nodes.a[0].redfish: want a mapping",

		redfishWith("uri: x"):                                           "nodes.a[0].redfish.uri: unknown field",
		redfishWith(systemURL + ", " + systemURL):                       "url is given twice",
		redfishWith("url: bmc"):                                         "nodes.a[0].redfish.url: want the URL of one",
		redfishWith("url: https://b/redfish/v1/Managers/1"):             "want the URL of one system",
		redfishWith("url: https://b/redfish/v1/Chassis/1"):              "want the URL of one system",
		redfishWith("url: https://b/redfish/v1/Systems/"):               "want the URL of one system",
		redfishWith("url: https://b/redfish/v1/Systems/1/Storage/1"):    "want the URL of one system",
		redfishWith("url: https://b/redfish/v1/Systems/%2e%2e"):         "want the URL of one system",
		redfishWith("url: 'https://u:hunter2@b/Systems/1'"):             "want no user, password",
		redfishWith("url: 'https://u:1/hunter2@b/Systems/1'"):           "want no user, password",
		redfishWith(systemURL + ", username: u"):                        "want both username and passwordFile",
		redfishWith(systemURL + ", username: u, passwordFile: missing"): "nodes.a[0].redfish.passwordFile: stat",
		redfishWith(systemURL + ", caFile: password"):                   "has no certificate",
		redfishWith(systemURL + ", insecureSkipVerify: hunter2"):        "want true or false",

		redfishWith("url: HTTP://b/Systems/1, username: u, passwordFile: password"): "in clear text",

		redfishWith("url: http://b/Systems/1, " + secretRef):               "in clear text",
		redfishWith(systemURL + ", username: u, " + secretRef):             "give neither beside it",
		redfishWith(systemURL + ", secretRef: {name: login}"):              "secretRef.namespace: want the name of a",
		redfishWith(systemURL + ", secretRef: {namespace: n, name: ../x}"): "secretRef.name: want the name of a Secret",
		"{agent: {command: x, parameters: {login: u}, " + secretRef + "}}": "give neither beside it",
		"{ipmi: {address: b}}":                                "want secretRef, or username and passwordFile",
		"{ipmi: {" + secretRef + "}}":                         "nodes.a[0].ipmi.address: want a host",
		"{ipmi: {address: 'u:hunter2@b', " + secretRef + "}}": "want a host",
		"{ipmi: {address: 'https://b', " + secretRef + "}}":   "want a host",

		"{redfish: {" + systemURL + "}, trustOff: true}":         "only an agent takes this",
		"{agent: {command: x, trustOff: false}, trustOff: true}": "contradicts",
		"{agent: {command: x, passwordFile: two-lines}}":         "must have just one line",
		"{agent: {command: x, passwordFile: pipe}}":              "not a regular file",
		"{agent: {command: x, password:hunter2}}":                "nodes.a[0].agent: unknown field",
		"{agent: {command: /sbin/fence_x -p hunter2}}":           "its options go under parameters",

		agentWith("Action: reboot"):                        "nodes.a[0].agent.parameters.Action: the manager sets",
		agentWith("--action: reboot"):                      "the manager sets the action",
		agentWith("option: reboot"):                        "the manager sets the action",
		agentWith("missing_as_off: 1"):                     "proves nothing",
		agentWith(`plug: "7\naction=reboot"`):              "parameters.plug: want a value on one line",
		agentWith(`plug: "7\raction=reboot"`):              "on one line",
		agentWith(`"action=reboot#": x`):                   "want an option's long name",
		agentWith("-o: reboot"):                            "want an option's long name",
		agentWith(`plug: ""`):                              "parameters.plug: want a value",
		agentWith("password: x,hunter2"):                   "quote a value with a comma",
		agentWith("password: !x hunter2"):                  "quote a value that starts with !",
		agentWith("plug: 1, --port: 2"):                    "plug is given twice",
		agentWith("ip: 'https://u:hunter2@b'"):             "want no user, password",
		agentWith("plug: '" + repeat(17, "%d,") + "'"):     "limit of 16 plugs",
		agentWith(repeat(65, "p%d: x, ")):                  "limit of 64 keys",
		agentWith("plug: " + strings.Repeat("1", 4<<10+1)): "limit of 4 KiB",
	} {
		f := newFolder(t)
		f.write("two-lines", "a\nb\n")
		must(t, syscall.Mkfifo(filepath.Join(f.dir, "pipe"), 0o600))
		file := f.load("  a: [" + entries + "]" + goodNode)
		got := file.BadEntries()["a"]
		if !strings.Contains(got, want) || strings.Contains(got, "hunter") {
			t.Errorf("%.80s: got %q, want %q and no password", entries, got, want)
		}
		if len(file.Of("a")) != 0 || len(file.Of("good")) != 1 {
			t.Errorf("%.80s: got %v, want only the good node", entries, file.Wiring())
		}
	}
}

func TestABadNodeNameCostsOnlyThatNode(t *testing.T) {
	file := newFolder(t).load("  A_1: [{agent: {command: x}}]\n  \"\\u0092\": [{agent: {command: y}}]\n" +
		repeat(5000, "  twice: [{agent: {command: x%d}}]\n") + goodNode)
	want := map[string]string{
		"A_1":      "nodes.A_1: this is not the name of a node (line 4)",
		"(line 5)": "nodes.(line 5): this is not the name of a node (line 5)",
		"twice":    "nodes.twice: the node is listed more than once (line 7)",
	}
	if !maps.Equal(file.BadEntries(), want) || len(file.Wiring().ByNode) != 1 {
		t.Errorf("got %v and %v", file.BadEntries(), file.Wiring())
	}
}

func TestAWhollyBadFileIsRefused(t *testing.T) {
	billionLaughs := "  n0: &n0 laugh\n"
	for i := range 9 {
		aliases := strings.Repeat(fmt.Sprintf("*n%d, ", i), 10)
		billionLaughs += fmt.Sprintf("  n%[1]d: &n%[1]d [%[2]s]\n", i+1, aliases)
	}
	for name, test := range map[string]struct{ text, want string }{
		"empty":           {"", "apiVersion: want node-lifecycle-manager.io/v1alpha1"},
		"another kind":    {strings.Replace(header, "FenceDevices", "Pod", 1), "kind: want FenceDevices"},
		"syntax":          {header + "  a: [", "it is not valid YAML: line 4"},
		"two documents":   {header + goodNode + "---\nnodes: {}", "second YAML document"},
		"* in a password": {header + "  a: [" + agentWith("password: *hunter2") + "]", "unknown anchor referenced"},
		"all namespaces":  {header + "bareMetalHosts: {}", "bareMetalHosts.namespace: want the name of a namespace"},
		"a bad selector":  {header + "bareMetalHosts: {namespace: n, selector: a=b=c}", "want a label selector"},
		"size":            {header + strings.Repeat("#", LargestFile), "over the limit of 2048 KiB"},
		"150,000 nodes":   {header + repeat(150_000, "  n%d:\n"), "nodes: it is over the limit of 10000 keys"},
		"150,000 fields":  {header + repeat(150_000, "n%d:\n"), "over the limit of 16 keys"},
		"a million items": {header + "  a: [" + strings.Repeat("x,", 1e6) + "]", "keys, items and brackets"},
		"billion laughs":  {header + billionLaughs, "with its aliases written out"},
		"a long alias": {
			header + "  a: &a " + strings.Repeat("x", 1<<20) + repeat(100, "\n  n%d: *a"),
			"with its aliases written out",
		},
		"an alias of itself": {header + "  a: &a {<<: *a}", "over the limit of 32 levels"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Load(t.Context(), newFolder(t).write("devices.yaml", test.text), nil)
			expectError(t, err, test.want)
		})
	}
}

func TestTheLargestClusterFits(t *testing.T) {
	const node = `  worker-%[1]d:
  - redfish: {url: "https://bmc-%[1]d.example/redfish/v1/Systems/1", username: fence, passwordFile: password}
  - agent: {command: /usr/sbin/fence_apc_snmp, parameters: {ip: pdu.example, plug: "%[1]d", community: private}}
`
	if file := newFolder(t).load(repeat(5000, node)); len(file.Wiring().ByNode) != 5000 {
		t.Errorf("got %d nodes, want 5000", len(file.Wiring().ByNode))
	}
}

func TestAnAddressAloneMakesADevice(t *testing.T) {
	const ipmi = "{agent: {command: /usr/sbin/fence_ipmilan, parameters: {"
	pdu := agentWith("ip: pdu, plug: 7")
	bmc := redfishWith(systemURL)
	for _, test := range []struct {
		first, second string
		same          bool
	}{
		{pdu, agentWith("ip: pdu, plug: 7, pcmk_host_list: b, nodename: b"), true},
		{pdu, agentWith("ip: pdu, plug: 7, username: u, password: p, cipher: 3, power_timeout: 9"), true},
		{pdu, "{agent: {command: y, passwordFile: password, trustOff: true, parameters: {ip: pdu, plug: 7}}}", true},
		{pdu, agentWith("--ipaddr: PDU., port: '07', ipport: 161"), true},
		{pdu, agentWith("ip: pdu, plug: 8"), false},
		{pdu, agentWith("ip: pdu-2, plug: 7"), false},
		{pdu, agentWith("ip: pdu, plug: 7, switch: 2"), false},
		{pdu, agentWith("ip: pdu, plug: 7, ipport: 1161"), false},
		{agentWith("ip: '::1'"), agentWith("ip: '[0::1]:443'"), true},
		{agentWith("plug: vm, zone: a"), agentWith("plug: vm, zone: b"), false},
		{agentWith("socket: 1"), agentWith("socket: 2"), false},
		{agentWith("socket: 1"), agentWith("socket: 1, password: p, login_timeout: 5, pcmk_host_list: b"), true},
		{ipmi + "ip: b, plug: node-a}}}", ipmi + "ip: b, plug: node-b}}}", true},
		{ipmi + "ip: b}}}", ipmi + "plug: b, lanplus: ''}}}", true},
		{ipmi + "ip: b}}}", "{ipmi: {address: 'B:623', " + secretRef + "}}", true},
		{ipmi + "ip: b}}}", "{ipmi: {address: 'b:6230', " + secretRef + "}}", false},
		{bmc, redfishWith(systemURL + ", username: u, passwordFile: password, insecureSkipVerify: true"), true},
		{bmc, redfishWith("url: 'https://BMC.example:443/redfish/v1/Systems/1/'"), true},
		{bmc, agentWith("ip: bmc.example, systems-uri: /redfish/v1/Systems/1/"), true},
		{bmc, redfishWith(systemURL + "0"), false},
		{bmc, redfishWith("url: https://other.example/redfish/v1/Systems/1"), false},
	} {
		f := newFolder(t)
		if sameID := f.device(test.first).ID == f.device(test.second).ID; sameID != test.same {
			t.Errorf("%s and %s: got the same ID %t, want %t", test.first, test.second, sameID, test.same)
		}
		want := map[string]string{}
		if test.same {
			want["a"] = "nodes.a[0] and nodes.b[0] are the same device"
			want["b"] = want["a"]
		}
		got := f.load("  a: [" + test.first + "]\n  b: [" + test.second + "]" + goodNode).BadEntries()
		if !maps.Equal(got, want) {
			t.Errorf("%s and %s: got %v, want %v", test.first, test.second, got, want)
		}
	}
}

func TestANodeWithABadEntryStillClaimsItsOtherPlugs(t *testing.T) {
	file := newFolder(t).load(
		"  a: [{}, " + agentWith("ip: pdu, plug: '6,7'") + "]\n  b: [" + agentWith("ip: pdu, plug: 7") + "]")
	if len(file.BadEntries()) != 2 {
		t.Errorf("got %v, want both nodes", file.BadEntries())
	}
}

// Clusters store IDs, so a new version must compute the same ones.
func TestIDsStayTheSame(t *testing.T) {
	for entry, want := range map[string]string{
		redfishWith(systemURL):        "59d145b5fa8bb084",
		agentWith("ip: pdu, plug: 7"): "7ca8ac2892986717",
	} {
		if got := newFolder(t).device(entry).ID; got != want {
			t.Errorf("%s: got %s, want %s", entry, got, want)
		}
	}
}

func TestOffIsTrustedFromRedfishAndWhereTheEntrySaysSo(t *testing.T) {
	for entry, want := range map[string]bool{
		redfishWith(systemURL):                   true,
		"{agent: {command: x}}":                  false,
		"{agent: {command: x, trustOff: false}}": false,
		"{agent: {command: x, trustOff: true}}":  true,
		"{agent: {command: x}, trustOff: true}":  true,
	} {
		if got := newFolder(t).device(entry).TrustOff; got != want {
			t.Errorf("%s: got %t, want %t", entry, got, want)
		}
	}
}
