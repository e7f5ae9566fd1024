package server

import (
	"net/http"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/server/flagz"
	"k8s.io/apiserver/pkg/server/statusz"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/compatibility"
	"k8s.io/component-base/configz"

	"github.com/node-lifecycle-manager/node-lifecycle-manager/pkg/options"
)

// Description is what the process tells of itself on /configz, /flagz and /statusz.
type Description struct {
	Version string
	Flags   *pflag.FlagSet
	Options *options.Options
}

// install adds the three pages, of which /statusz also lists otherPaths. It works only once in a
// process, because configz keeps its pages in a global.
func (d Description) install(mux *http.ServeMux, otherPaths []string) error {
	if err := d.installConfigz(mux); err != nil {
		return err
	}
	flagSets := cliflag.NamedFlagSets{FlagSets: map[string]*pflag.FlagSet{component: d.Flags}}
	flagz.Install(mux, component, flagz.NamedFlagSetsReader{FlagSets: flagSets})

	paths := append([]string{configz.DefaultConfigzPath, flagz.DefaultFlagzPath}, otherPaths...)
	statusz.Install(mux, component, statusz.NewRegistry(newOwnVersion(d.Version), statusz.WithListedPaths(paths)))
	return nil
}

func (d Description) installConfigz(mux *http.ServeMux) error {
	page, err := configz.New(component)
	if err != nil {
		return err
	}
	content := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "node-lifecycle-manager.io/v1alpha1",
		"kind":       "Options",
		"options":    d.Options,
	}}
	if err := page.Set(content); err != nil {
		return err
	}
	configz.InstallHandler(mux)
	return nil
}

// ownVersion keeps /statusz from showing the version of the Kubernetes libraries, or one that we emulate.
type ownVersion struct{ compatibility.EffectiveVersion }

func (ownVersion) EmulationVersion() *version.Version { return nil }

func newOwnVersion(build string) ownVersion {
	zero := version.MajorMinor(0, 0)
	return ownVersion{compatibility.NewEffectiveVersion(semanticVersion(build), false, zero, zero)}
}

// semanticVersion makes a build that has no version number, such as "devel", a pre-release of 0.0.0.
func semanticVersion(build string) *version.Version {
	if parsed, err := version.ParseSemantic(build); err == nil {
		return parsed
	}
	if parsed, err := version.ParseSemantic("0.0.0-" + build); err == nil {
		return parsed
	}
	return version.MajorMinor(0, 0)
}
