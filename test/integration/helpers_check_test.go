package integration

import (
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// checkReport is the output of `check`.
type checkReport struct {
	t    *testing.T
	text string
}

// standingChecks are in every report, whatever the features in use.
var standingChecks = []string{
	"api-server", "permissions", "certificate", "built-in-controller", "other-controllers", "taint-eviction",
	"kubelet-heartbeats",
}

// check runs the subcommand, and holds it to the rules that apply to every report.
func (c *cluster) check(identity *rest.Config, flags ...string) checkReport {
	c.t.Helper()
	result := c.commandAs(identity, append([]string{"check"}, flags...)...)
	r := checkReport{t: c.t, text: result.Stdout}
	for _, check := range standingChecks {
		if !regexp.MustCompile(`(?m)^(pass|fail|unknown) +` + check + ` `).MatchString(r.text) {
			c.t.Errorf("check has no finding for %s:\n%s%s", check, r.text, result.Stderr)
		}
	}
	problems := r.count("fail") + r.count("unknown") + r.count("warn")
	remedies := strings.Count(r.text, "Remedy: ")
	if remedies != problems {
		c.t.Errorf("check gives %d remedies for %d findings that are no pass:\n%s", remedies, problems, r.text)
	}
	exitedWithFailure := result.ExitCode != 0
	foundFailure := r.count("fail") > 0
	if exitedWithFailure != foundFailure {
		c.t.Errorf("check exited with %d after %d failures:\n%s", result.ExitCode, r.count("fail"), r.text)
	}
	return r
}

// count counts the findings with a result.
func (r checkReport) count(result string) int { return strings.Count("\n"+r.text, "\n"+result+" ") }

// expect fails the test unless a check has a result, with a detail that has a text.
func (r checkReport) expect(result, check, detail string) checkReport {
	r.t.Helper()
	finding := regexp.MustCompile(`(?m)^` + result + ` +` + check + ` .*` + regexp.QuoteMeta(detail))
	if !finding.MatchString(r.text) {
		r.t.Errorf("want the finding %s %s with %q in:\n%s", result, check, detail, r.text)
	}
	return r
}

// expectRemedy fails the test unless the remedy of a check has a text.
func (r checkReport) expectRemedy(check, text string) checkReport {
	r.t.Helper()
	remedy := regexp.MustCompile(`(?m)^\w+ +` + check + ` .*\n +Remedy: .*` + regexp.QuoteMeta(text))
	if !remedy.MatchString(r.text) {
		r.t.Errorf("want a remedy for %s with %q in:\n%s", check, text, r.text)
	}
	return r
}

// expectNo fails the test if any check has a result.
func (r checkReport) expectNo(result string) checkReport {
	r.t.Helper()
	if r.count(result) > 0 {
		r.t.Errorf("want no finding to be a %s in:\n%s", result, r.text)
	}
	return r
}

// mirrorKCM stands in for the kubelet of a control-plane node. The image's tag sets the version.
func (c *cluster) mirrorKCM(node, tag, controllers string, flags ...string) {
	c.t.Helper()
	const name = "kube-controller-manager"
	pods := c.client.CoreV1().Pods(metav1.NamespaceSystem)
	created, err := pods.Create(c.ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "kcm-" + node, Labels: map[string]string{"component": name}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:    name,
			Image:   "kcm:" + tag,
			Command: append([]string{name, "--controllers=" + controllers}, flags...),
		}}},
	}, metav1.CreateOptions{})
	must(c.t, err)
	// This read waits for the API server's cache, from which `check` reads.
	_, err = pods.Get(c.ctx, created.Name, metav1.GetOptions{ResourceVersion: created.ResourceVersion})
	must(c.t, err)
}
