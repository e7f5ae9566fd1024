package integration

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

const (
	// coveredLabel marks the objects that a test's webhook or policy applies to.
	coveredLabel = "example.com/covered"
	webhookName  = "guard.example.com"
	// denial is the message of a webhook or policy that says no.
	denial = "not during the change freeze"
)

var (
	coveredObjects = &metav1.LabelSelector{MatchLabels: map[string]string{coveredLabel: ""}}
	dryRun         = []string{metav1.DryRunAll}
)

// covered puts a pod under a test's webhook or admission policy.
func covered(pod *corev1.Pod) *corev1.Pod {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, coveredLabel, "")
	return pod
}

// coverNodes puts nodes under a test's webhook.
func (c *cluster) coverNodes(names ...string) {
	c.t.Helper()
	for _, name := range names {
		c.updateNode(name, func(node *corev1.Node) { node.Labels[coveredLabel] = "" })
	}
}

// webhook is a real validating webhook with the default timeout, for all writes to covered objects.
type webhook struct {
	resources []string
	answer    answer
	// ignored lets a write land when the webhook fails.
	ignored bool
}

// answer is what a webhook does with one review, until ctx ends.
type answer func(ctx context.Context, w http.ResponseWriter, review *admissionv1.AdmissionReview)

func broken(_ context.Context, w http.ResponseWriter, _ *admissionv1.AdmissionReview) {
	http.Error(w, "never", http.StatusInternalServerError)
}

func neverAnswering(ctx context.Context, _ http.ResponseWriter, _ *admissionv1.AdmissionReview) {
	<-ctx.Done()
}

func denying(status int32, message string) answer {
	return func(_ context.Context, w http.ResponseWriter, review *admissionv1.AdmissionReview) {
		response := &admissionv1.AdmissionResponse{
			UID:    review.Request.UID,
			Result: &metav1.Status{Code: status, Message: message},
		}
		w.Header().Set("Content-Type", "application/json")
		// This fails only if the API server has gone.
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
	}
}

// ServeHTTP denies a dry run of a create at once, which is how a test learns that the webhook is in force.
func (a answer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	review := &admissionv1.AdmissionReview{}
	if err := json.NewDecoder(r.Body).Decode(review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	isProbe := *review.Request.DryRun && review.Request.Operation == admissionv1.Create
	if isProbe {
		denying(http.StatusForbidden, "a probe")(r.Context(), w, review)
		return
	}
	a(r.Context(), w, review)
}

func coreRule(operation registrationv1.OperationType, resources ...string) registrationv1.RuleWithOperations {
	return registrationv1.RuleWithOperations{
		Operations: []registrationv1.OperationType{operation},
		Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: resources},
	}
}

// addWebhook returns once the webhook is in force.
func (c *cluster) addWebhook(hook webhook) (end func()) {
	c.t.Helper()
	url := c.serveWebhook(hook.answer)
	onFailure := registrationv1.Fail
	if hook.ignored {
		onFailure = registrationv1.Ignore
	}
	webhooks := c.client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err := webhooks.Create(c.ctx, &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: webhookName},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:           webhookName,
			ClientConfig:   registrationv1.WebhookClientConfig{URL: &url, CABundle: c.cp.CA.PEM()},
			ObjectSelector: coveredObjects,
			Rules: []registrationv1.RuleWithOperations{
				coreRule(registrationv1.OperationAll, hook.resources...),
				coreRule(registrationv1.Create, "configmaps"), // This rule is for the probe below.
			},
			FailurePolicy:           &onFailure,
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	must(c.t, err)

	configMaps := c.client.CoreV1().ConfigMaps(metav1.NamespaceDefault)
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: coveredObjects.MatchLabels}}
	eventually(c.t, "the webhook is in force", func() bool {
		_, err := configMaps.Create(c.ctx, probe, metav1.CreateOptions{DryRun: dryRun})
		return err != nil && strings.Contains(err.Error(), "a probe")
	})
	return func() { must(c.t, webhooks.Delete(c.ctx, webhookName, metav1.DeleteOptions{})) }
}

// denyDeletesByPolicy adds a ValidatingAdmissionPolicy for covered pods, and returns once it protects the named one.
func (c *cluster) denyDeletesByPolicy(pod string) (end func()) {
	c.t.Helper()
	if c.serverVersion().LessThan(version.MajorMinor(1, 30)) {
		c.t.Skip("ValidatingAdmissionPolicy needs Kubernetes 1.30")
	}
	const name = "freeze"
	policies := c.client.AdmissionregistrationV1().ValidatingAdmissionPolicies()
	deletes := registrationv1.NamedRuleWithOperations{RuleWithOperations: coreRule(registrationv1.Delete, "pods")}
	_, err := policies.Create(c.ctx, &registrationv1.ValidatingAdmissionPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: registrationv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &registrationv1.MatchResources{
				ObjectSelector: coveredObjects,
				ResourceRules:  []registrationv1.NamedRuleWithOperations{deletes},
			},
			Validations: []registrationv1.Validation{{Expression: "false", Message: denial}},
		},
	}, metav1.CreateOptions{})
	must(c.t, err)

	bindings := c.client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings()
	_, err = bindings.Create(c.ctx, &registrationv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName:        name,
			ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
		},
	}, metav1.CreateOptions{})
	must(c.t, err)

	pods := c.client.CoreV1().Pods(metav1.NamespaceDefault)
	eventually(c.t, "the policy is in force", func() bool {
		return pods.Delete(c.ctx, pod, metav1.DeleteOptions{DryRun: dryRun}) != nil
	})
	return func() { must(c.t, bindings.Delete(c.ctx, name, metav1.DeleteOptions{})) }
}

// serveWebhook serves until the test ends, and returns the URL.
func (c *cluster) serveWebhook(handler http.Handler) string {
	c.t.Helper()
	config, err := c.cp.CA.ServerTLS()
	must(c.t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = config
	server.EnableHTTP2 = true
	server.StartTLS()
	c.t.Cleanup(func() {
		_ = server.Config.Close() // Unlike Close below, this does not wait for answers.
		server.Close()
	})
	return server.URL
}
