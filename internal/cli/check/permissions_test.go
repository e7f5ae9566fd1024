package check

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
	"github.com/node-lifecycle-manager/node-lifecycle-manager/test/harness"
)

func describeAll(permissions []permission) []string {
	var all []string
	for _, p := range permissions {
		all = append(all, p.Group+" "+describe(p))
	}
	slices.Sort(all)
	return all
}

// shippedPermissions spells out the rules of the manager's own roles.
func shippedPermissions(t *testing.T) []permission {
	t.Helper()
	manifest, err := harness.ReadManifest("rbac.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var granted []permission
	for document := range strings.SplitSeq(string(manifest), "\n---\n") {
		var role rbacv1.Role
		if err := yaml.Unmarshal([]byte(document), &role); err != nil {
			t.Fatal(err)
		}
		if role.Name != "node-lifecycle-manager" {
			continue
		}
		for _, rule := range role.Rules {
			granted = append(granted, spellOut(role.Namespace, rule)...)
		}
	}
	return granted
}

func spellOut(namespace string, rule rbacv1.PolicyRule) []permission {
	names := rule.ResourceNames
	if len(names) == 0 {
		names = []string{""}
	}
	// The groups are joined, so that a second one shows as a difference.
	group := strings.Join(rule.APIGroups, ",")
	var all []permission
	for _, resource := range rule.Resources {
		for _, name := range names {
			for _, verb := range rule.Verbs {
				p := permission{Namespace: namespace, Group: group, Resource: resource, Name: name, Verb: verb}
				all = append(all, p)
			}
		}
	}
	return all
}

func TestShippedRBACGrantsExactlyWhatAllFeaturesNeed(t *testing.T) {
	opts := options.New()
	opts.DisruptionBudgetWait = time.Minute
	// The manager works without Services and without its history.
	used := append(permissionsFor(opts), permission{Verb: "list", Resource: "services"})
	used = append(used, spellOut("kube-system", rbacv1.PolicyRule{
		Resources:     []string{"configmaps"},
		ResourceNames: []string{"node-lifecycle-manager-history"},
		Verbs:         []string{"get", "create", "patch"},
	})...)
	if diff := cmp.Diff(describeAll(used), describeAll(shippedPermissions(t))); diff != "" {
		t.Errorf("-needed +granted:\n%s", diff)
	}
}

func TestPermissionsFollowTheFlags(t *testing.T) {
	for _, test := range []struct {
		change func(*options.Options)
		text   string
		needed bool
	}{
		{func(*options.Options) {}, "pods/eviction", false},
		{func(o *options.Options) { o.DegradedNodeAction = "evict" }, "pods/eviction", true},
		{func(o *options.Options) { o.TaintEviction = false }, "delete", false},
		{func(o *options.Options) { o.LeaderElection.LeaderElect = false }, "update", false},
		{func(o *options.Options) { o.LeaderElection.ResourceName = "other" }, "other-pause", true},
		{func(o *options.Options) { o.LeaderElection.ResourceName = "other" }, "node-lifecycle-manager-", false},
		{func(o *options.Options) { o.DryRun = true }, "patch", false},
		{func(o *options.Options) { o.DryRun = true }, "create", false},
	} {
		opts := options.New()
		test.change(opts)
		all := strings.Join(describeAll(permissionsFor(opts)), "\n")
		if strings.Contains(all, test.text) != test.needed {
			t.Errorf("want %q needed to be %v in:\n%s", test.text, test.needed, all)
		}
	}
}
