package credentials

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/controlplane"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// kubeconfig returns one with a new certificate.
func kubeconfig(t *testing.T, lifetime time.Duration) []byte {
	t.Helper()
	ca, err := controlplane.NewCA()
	must(t, err)
	pair, err := ca.ClientCertificate("user", nil, lifetime)
	must(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, controlplane.WriteKubeconfig(path, &rest.Config{
		Host:            "https://127.0.0.1:1",
		TLSClientConfig: rest.TLSClientConfig{CAData: ca.PEM(), CertData: pair.Cert, KeyData: pair.Key},
	}))
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	must(t, os.WriteFile(path, content, 0o600))
}

// awaitAfter runs AwaitChange for a minute on a file that change alters.
func awaitAfter(t *testing.T, original []byte, change func(path string)) (changed bool, log string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "link")
	write(t, path+".target", original)
	must(t, os.Symlink(path+".target", path))
	logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
	ctx, cancel := context.WithTimeout(klog.NewContext(t.Context(), logger), time.Minute)
	defer cancel()
	result := make(chan error)
	go func() {
		got, err := ReadBaseline([]string{path + ".absent", path}).AwaitChange(ctx)
		if err == nil && got != (Change{Path: path}) {
			err = fmt.Errorf("it returned %+v", got)
		}
		result <- err
	}()
	synctest.Wait()
	change(path)
	err := <-result
	if !errors.Is(err, context.DeadlineExceeded) {
		must(t, err)
	}
	return err == nil, logger.GetSink().(ktesting.Underlier).GetBuffer().String()
}

func TestRenewalIsSeen(t *testing.T) {
	for name, renew := range map[string]func(t *testing.T, path string, content []byte){
		"in place": write,
		"by rename": func(t *testing.T, path string, content []byte) {
			write(t, path+".new", content)
			must(t, os.Rename(path+".new", path+".target"))
		},
		"by a swap of symlinks": func(t *testing.T, path string, content []byte) {
			write(t, path+".new", content)
			must(t, os.Symlink(path+".new", path+".link"))
			must(t, os.Rename(path+".link", path))
		},
		"after a broken one": func(t *testing.T, path string, content []byte) {
			write(t, path, []byte("{"))
			time.Sleep(10 * time.Second)
			write(t, path, content)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				changed, _ := awaitAfter(t, kubeconfig(t, time.Hour), func(path string) {
					renew(t, path, kubeconfig(t, time.Hour))
				})
				if !changed {
					t.Error("the renewal went unseen")
				}
			})
		})
	}
}

func TestARenewalBeforeTheWaitBeginsIsSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		write(t, path, kubeconfig(t, time.Hour))
		baseline := ReadBaseline([]string{path})
		write(t, path, kubeconfig(t, time.Hour))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := baseline.AwaitChange(ctx)
		must(t, err)
	})
}

func TestAPipeIsLeftForTheLoader(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	_, err = w.WriteString("content")
	must(t, errors.Join(err, w.Close()))
	ReadBaseline([]string{fmt.Sprintf("/dev/fd/%d", r.Fd())})
	left, err := io.ReadAll(r)
	must(t, errors.Join(err, r.Close()))
	if string(left) != "content" {
		t.Errorf("the pipe holds %q", left)
	}
}

func TestUnusableContentIsLoggedOnceAndWaitedOut(t *testing.T) {
	for name, spoil := range map[string]func(t *testing.T, path string){
		"empty":   func(t *testing.T, path string) { write(t, path, nil) },
		"missing": func(t *testing.T, path string) { must(t, os.Remove(path)) },
		"expired": func(t *testing.T, path string) { write(t, path, kubeconfig(t, -time.Minute)) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				changed, log := awaitAfter(t, kubeconfig(t, time.Hour), func(path string) { spoil(t, path) })
				if changed || strings.Count(log, "not usable") != 1 {
					t.Errorf("changed is %v, and the log is:\n%s", changed, log)
				}
			})
		})
	}
}

func TestRewritingTheSameContentIsNoChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		content := kubeconfig(t, time.Hour)
		if changed, log := awaitAfter(t, content, func(path string) { write(t, path, content) }); changed || log != "" {
			t.Errorf("changed is %v, and the log is:\n%s", changed, log)
		}
	})
}

func TestNoPrefixOfAKubeconfigIsUsable(t *testing.T) {
	content := bytes.TrimSpace(kubeconfig(t, time.Hour))
	whole := requirementsOf("kubeconfig", content)
	must(t, whole.check("kubeconfig", content))
	// The last base64 group may hold nothing but the key's final newline.
	for length := range len(content) - 4 {
		if whole.check("kubeconfig", content[:length]) == nil {
			t.Fatalf("admitted:\n%s", content[:length])
		}
	}
}

func TestAPartOfAMergedKubeconfigMayChange(t *testing.T) {
	const part = "users: [{name: user, user: {token: %s}}]"
	synctest.Test(t, func(t *testing.T) {
		renew := func(path string) { write(t, path, []byte(strings.Replace(part, "%s", "new", 1))) }
		if changed, _ := awaitAfter(t, []byte(strings.Replace(part, "%s", "old", 1)), renew); !changed {
			t.Error("the renewal went unseen")
		}
	})
}
