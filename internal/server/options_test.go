package server

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func parse(t *testing.T, args ...string) *Options {
	t.Helper()
	o := NewOptions()
	fs := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.AddFlags(fs)
	if err := fs.Parse(args); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestABadValueIsOneLineThatNamesItsFlag(t *testing.T) {
	if err := parse(t).Validate(); err != nil {
		t.Fatalf("the defaults: %v", err)
	}
	for _, arg := range []string{
		"--secure-port=-1", "--secure-port=65536",
		"--tls-cert-file=absent", "--tls-private-key-file=absent", "--tls-sni-cert-key=absent,absent",
		"--tls-cipher-suites=ROT13", "--tls-min-version=1", "--tls-curve-preferences=-1",
		"--http2-max-streams-per-connection=-1",
		"--client-ca-file=options.go", "--requestheader-client-ca-file=absent",
		"--requestheader-uid-headers=X-Other",
		"--authentication-kubeconfig=absent", "--authorization-kubeconfig=options.go",
		"--authentication-token-webhook-cache-ttl=-1s",
		"--authorization-webhook-cache-authorized-ttl=-1s", "--authorization-webhook-cache-unauthorized-ttl=-1s",
		"--authorization-always-allow-paths=/*/metrics",
	} {
		flag, _, _ := strings.Cut(arg, "=")
		err := parse(t, arg).Validate()
		if err == nil {
			t.Errorf("%s is accepted", arg)
			continue
		}
		if !strings.Contains(err.Error(), flag) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %q, want one line that names the flag", arg, err)
		}
	}
}

func TestWhatServingNeedsFollowsTheFlags(t *testing.T) {
	for _, test := range []struct {
		args                     string
		permissions, kubeconfigs int
	}{
		{"", 5, 0},
		{"--authentication-skip-lookup", 2, 0},
		{"--authentication-kubeconfig=a", 1, 1},
		{"--authentication-kubeconfig=a --authorization-kubeconfig=a", 0, 1},
		{"--authentication-kubeconfig=a --secure-port=0", 0, 0},
	} {
		o := parse(t, strings.Fields(test.args)...)
		if len(o.Permissions()) != test.permissions || len(o.Kubeconfigs()) != test.kubeconfigs {
			t.Errorf("%q: got %v and %q", test.args, o.Permissions(), o.Kubeconfigs())
		}
	}
}
