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

// install works once in a process, because configz keeps its pages in a global.
func (d Description) install(mux *http.ServeMux, otherPaths []string) error {
	config, err := configz.New(component)
	if err != nil {
		return err
	}
	if err := config.Set(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "node-lifecycle-manager.io/v1alpha1", "kind": "Options", "options": d.Options,
	}}); err != nil {
		return err
	}
	configz.InstallHandler(mux)
	flagz.Install(mux, component, flagz.NamedFlagSetsReader{
		FlagSets: cliflag.NamedFlagSets{FlagSets: map[string]*pflag.FlagSet{component: d.Flags}},
	})
	paths := append([]string{configz.DefaultConfigzPath, flagz.DefaultFlagzPath}, otherPaths...)
	statusz.Install(mux, component, statusz.NewRegistry(ownVersionOf(d.Version), statusz.WithListedPaths(paths)))
	return nil
}

// ownVersion keeps statusz from showing the Kubernetes libraries' version, or one that we emulate.
type ownVersion struct{ compatibility.EffectiveVersion }

func (ownVersion) EmulationVersion() *version.Version { return nil }

// ownVersionOf shows a build that is no release, such as "devel", as a pre-release of 0.0.0.
func ownVersionOf(build string) ownVersion {
	zero := version.MajorMinor(0, 0)
	for _, text := range []string{build, "0.0.0-" + build} {
		if parsed, err := version.ParseSemantic(text); err == nil {
			return ownVersion{compatibility.NewEffectiveVersion(parsed, false, zero, zero)}
		}
	}
	return ownVersion{compatibility.NewEffectiveVersion(zero, false, zero, zero)}
}
