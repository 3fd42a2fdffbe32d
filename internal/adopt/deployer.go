package adopt

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"

	"render-ci/internal/config"
	"render-ci/internal/manifest"
)

// deployer is a version of Argo CD or Flux that the repository installs. The zero value stands for none.
type deployer struct {
	name, version, file string
	usesHelm3           bool
	// isInferred says that no installation was found, only an object that a later version would refuse.
	isInferred bool
}

func (d deployer) helm() string {
	if d.usesHelm3 {
		return config.BuiltinHelm3
	}
	return config.BuiltinHelm4
}

func (d deployer) reason() string {
	if d.name == "" {
		return fmt.Sprintf("Argo CD before 3.5 and Flux before 2.8 render with Helm 3; for those, pin %s.", config.BuiltinHelm3)
	}
	return fmt.Sprintf("%s %s, in %q, renders with Helm %.1s.", d.name, d.version, d.file, d.helm())
}

// product is something whose version tells the major version of Helm.
type product struct{ name, firstWithHelm4 string }

var (
	argoCD         = product{"Argo CD", "3.5"}
	argoCDChart    = product{"The argo-cd chart", "10.2.3"}
	flux           = product{"Flux", "2.8"}
	helmController = product{"Flux's helm-controller", "1.5"}
)

var betaHelmAPIs = []string{"helm.toolkit.fluxcd.io/v2beta1", "helm.toolkit.fluxcd.io/v2beta2"}

// deployerAddresses are the images and install manifests that have a version in them.
var deployerAddresses = sync.OnceValue(func() map[product]*regexp.Regexp {
	const version = `v(\d+\.\d+\.\d+)`
	return map[product]*regexp.Regexp{
		argoCD:         regexp.MustCompile(`argoproj/(?:argocd:|argo-cd/(?:refs/tags/)?|argo-cd[./?]\S*ref=)` + version),
		flux:           regexp.MustCompile(`fluxcd/flux2(?:/releases/download/|[./?]\S*ref=)` + version),
		helmController: regexp.MustCompile(`fluxcd/helm-controller:` + version),
	}
})

// noteDeployers looks in a file for the deployer's own installation.
func (s *survey) noteDeployers(file string, documents []manifest.Value) {
	// Of several, one with Helm 3 wins: an upgrade has then not reached every cluster.
	note := func(p product, version string) {
		// A range counts as its newest: 2.x and ^2.1.0 as 2.999.
		newest := strings.TrimPrefix(version, "~")
		if rest, isCaret := strings.CutPrefix(version, "^"); isCaret {
			newest = strings.Split(rest, ".")[0] + ".x"
		}
		found, err := semver.NewVersion(strings.NewReplacer("x", "999", "*", "999").Replace(newest))
		if err != nil {
			return
		}
		usesHelm3 := semver.New(found.Major(), found.Minor(), found.Patch(), "", "").LessThan(semver.MustParse(p.firstWithHelm4))
		if s.deployer.name == "" || s.deployer.isInferred || (usesHelm3 && !s.deployer.usesHelm3) {
			s.deployer = deployer{p.name, strings.TrimPrefix(version, "v"), file, usesHelm3, false}
		}
	}
	for _, document := range documents {
		// Flux 2.8, the first with Helm 4, serves no beta version of HelmRelease.
		if api := document.Get("apiVersion").Text(); s.deployer.name == "" && slices.Contains(betaHelmAPIs, api) {
			s.deployer = deployer{"A Flux that serves", api, file, true, true}
		}
		document.Walk(func(_ manifest.Path, value manifest.Value) bool {
			get := func(keys ...string) string { return value.Get(keys...).Text() }
			switch name := cmp.Or(get("chart"), get("name"), get("repository")); {
			case value.IsString():
				for p, address := range deployerAddresses() {
					if match := address.FindStringSubmatch(value.Text()); match != nil {
						note(p, match[1])
					}
				}
			case get("kind") == "CustomResourceDefinition":
				return false
			case get("kind") == "FluxInstance":
				note(flux, get("spec", "distribution", "version"))
			case strings.HasSuffix(name, "argoproj/argocd"): // an image, in a kustomization or in values
				note(argoCD, cmp.Or(get("newTag"), get("tag")))
			case name == "argo-cd" && wraps(value, name): // its own versions say nothing
			case name == "argo-cd" && get("appVersion") != "":
				note(argoCD, get("appVersion"))
			case name == "argo-cd" && !strings.Contains(get("repoURL")+get("repository")+get("repo"), "bitnami"):
				note(argoCDChart, cmp.Or(get("targetRevision"), get("version")))
			}
			return true
		})
	}
}

// wraps reports whether a Chart.yaml depends on a chart.
func wraps(chart manifest.Value, name string) bool {
	for _, dependency := range chart.Get("dependencies").Items() {
		if dependency.Get("name").Text() == name {
			return true
		}
	}
	return false
}
