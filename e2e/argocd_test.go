//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"render-ci/internal/config"
	"render-ci/internal/run"
)

// argoCase is a row of the table in testdata/argocd. It has a directory, an Application or ApplicationSet, and an
// environment, all under its name, for which $case stands in its text.
type argoCase struct {
	// From is the fixture that its directory starts as. Files go over that, and a null removes one.
	From  string
	Files map[string]*string
	// Links are symlinks, and Packages directories that become archives in charts/.
	Links    map[string]string
	Packages []string
	// Source, Sources and Spec make an Application; Set is the spec of an ApplicationSet. What they leave out is filled in.
	Source, Spec, Set fields
	Sources           []fields
	Namespace         string
	// Config goes under the environment's argocd key.
	Config fields
	// Refused is a part of Argo CD's refusal, and render-ci must refuse too.
	Refused string
	// Differs is a part of the reason that docs/argocd.md gives for a difference that is kept.
	Differs string
	// Empty says that nothing is deployed. Synced says that a real sync must apply the objects, but for delete and Skip hooks.
	Empty, Synced bool
}

// argoFixtures is testdata/argocd/fixtures.yaml.
type argoFixtures struct {
	Directories map[string]map[string]string
	Config      fields
}

func readTestdata[T any](t *testing.T, name string) (decoded T) {
	text, err := os.ReadFile(name)
	if err = errors.Join(err, yaml.UnmarshalStrict(text, &decoded)); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return decoded
}

func readArgoFixtures(t *testing.T) argoFixtures {
	return readTestdata[argoFixtures](t, "testdata/argocd/fixtures.yaml")
}

func TestArgoCD(t *testing.T) {
	if !isolated(t) {
		return
	}
	cases := map[string]argoCase{}
	names, _ := filepath.Glob("testdata/argocd/cases/*.yaml")
	for _, name := range names {
		for key, c := range readTestdata[map[string]argoCase](t, name) {
			cases[strings.TrimSuffix(filepath.Base(name), ".yaml")+"-"+key] = c
		}
	}
	manual, err := os.ReadFile("../docs/argocd.md")
	if err != nil || len(cases) == 0 {
		t.Fatal(len(cases), err)
	}
	compareCases(t, cases, func(t *testing.T, c argoCase, theirs map[string]deployed, difference string) {
		refusal, objects := refusalIn(theirs), 0
		for _, one := range theirs {
			objects += len(one.objects)
		}
		switch {
		case c.Differs == "" && difference != "":
			t.Error(difference)
		case c.Differs != "" && difference == "":
			t.Error("there is no difference any more")
		case !strings.Contains(strings.Join(strings.Fields(string(manual)), " "), c.Differs):
			t.Errorf("docs/argocd.md does not say %q of this: %s", c.Differs, difference)
		}
		if (refusal == nil) != (c.Refused == "") || !strings.Contains(fmt.Sprint(refusal), c.Refused) {
			t.Errorf("want Argo CD's refusal %q, got %v", c.Refused, refusal)
		} else if refusal == nil && (objects == 0) != c.Empty {
			t.Errorf("Argo CD deploys %d objects", objects)
		}
	})
}

// orElse sets the fields that are missing.
func (f fields) orElse(defaults fields) map[string]any {
	filled := fields{}
	maps.Copy(filled, defaults)
	maps.Copy(filled, f)
	return filled
}

// document returns the case's Application or ApplicationSet.
func (c argoCase) document() fields {
	here := fields{"repoURL": gitopsURL, "targetRevision": "main"}
	spec := fields{"project": "default", "destination": map[string]any{"server": inCluster, "namespace": "$case"}}
	document := fields{"apiVersion": argoAPIVersion, "kind": "Application",
		"metadata": fields{"name": "$case", "namespace": cmp.Or(c.Namespace, argoCDNamespace)}}
	if c.Source != nil || c.Sources == nil {
		spec["source"] = fields(c.Source.orElse(here)).orElse(fields{"path": "$case"})
	}
	if c.Sources != nil {
		var sources []any
		for _, source := range c.Sources {
			sources = append(sources, source.orElse(here))
		}
		spec["sources"] = sources
	}
	if document["spec"] = c.Spec.orElse(spec); c.Set != nil {
		template := c.Set.at("template").orElse(fields{"metadata": fields{"name": "$case"}, "spec": document["spec"]})
		document["kind"], document["spec"] = "ApplicationSet", fields{"template": template}.orElse(c.Set)
	}
	return document
}

// writeCase writes a case's files, and returns its document.
func (s *sandbox) writeCase(name string, c argoCase, fixture map[string]string) fields {
	fill := strings.NewReplacer("$case", name, "$repo", gitopsURL).Replace
	for file, text := range fixture {
		if _, replaced := c.Files[file]; !replaced {
			s.write(name+"/"+file, fill(text))
		}
	}
	for file, text := range c.Files {
		if text != nil {
			s.write(name+"/"+fill(file), fill(*text))
		}
	}
	for link, target := range c.Links {
		s.run("ln", "-s", target, name+"/"+link).expect(s.t, 0)
	}
	for _, dir := range c.Packages {
		s.run(tool(s.t, "helm", "helm"), "package", name+"/"+dir, "--destination", name+"/charts").expect(s.t, 0)
	}
	document := decodeFields(s.t, fill(c.document().String()))
	text, _ := yaml.Marshal(document) // it came from JSON
	s.write("applications/"+name+".yaml", string(text))
	return document
}

// compareCases gives all cases to Argo CD and to the command, and has each judged in a subtest.
func compareCases(t *testing.T, cases map[string]argoCase, judge func(*testing.T, argoCase, map[string]deployed, string)) {
	fixtures := readArgoFixtures(t)
	s, documents, environments := newSandbox(t, ""), map[string]fields{}, fields{}
	for name, c := range cases {
		documents[name] = s.writeCase(name, c, fixtures.Directories[c.From])
		environments[name] = fields{"argocd": c.Config.orElse(fields{"applications": []string{"applications/" + name + ".yaml"}})}
	}
	s.write("filler.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: filler}}")
	s.write(config.FileName, fields(fixtures.Config.orElse(fields{"environments": environments})).String())
	trust := s.serveSources(otherSources(t, fixtures.Directories["chart"]))
	argo := startArgoCD(t, fields{}, trust...)
	s.git("tag", "v1.0.0")
	s.git("branch", "older", s.git("commit-tree", "-m", "Another commit", "HEAD^{tree}"))
	argo.addClusters(t, s.loadConfig().Environments[0].ArgoCD.Clusters)
	ours := s.renderApplications()
	t.Setenv("RENDER_CI_CACHE", s.cache)
	for _, variable := range trust {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	project, err := run.Open(t.Context(), run.Options{ConfigPath: s.path(config.FileName), UpdateLock: true})
	if err != nil {
		t.Fatal(err)
	}
	for _, environment := range project.Config.Environments {
		t.Run(environment.Name, func(t *testing.T) {
			t.Parallel()
			name, theirs := environment.Name, map[string]deployed{}
			argo.follow(t, []fields{documents[name]}, environment.ArgoCD, theirs)
			if cases[name].Set != nil {
				addGenerated(t, project.Discover(t.Context(), environment), ours[name])
			}
			judge(t, cases[name], theirs, differenceOfEnvironment(theirs, ours[name]))
			if cases[name].Synced {
				argo.expectSyncToApply(t, documents[name], ours[name][name].objects)
			}
			if t.Failed() {
				t.Log(s.read("applications/" + name + ".yaml"))
			}
		})
	}
}

// renderApplications runs the command, and returns what each app comes to, by environment and name.
func (s *sandbox) renderApplications() map[string]map[string]deployed {
	var report struct {
		Environments     []struct{ Name, Output string }
		Errors, Findings []struct{ Environment, App, Message, Rule, Path string }
	}
	ended := s.renderCI("render", "--format", "json")
	if err := json.Unmarshal([]byte(ended.stdout), &report); err != nil || len(report.Environments) == 0 {
		s.t.Fatal(ended)
	}
	all := map[string]map[string]deployed{}
	for _, environment := range report.Environments {
		apps := map[string]deployed{}
		text, _ := os.ReadFile(s.path(environment.Output)) // an environment that failed has none
		objects, err := readReferenceObjects(string(text))
		if err != nil {
			s.t.Fatal(err)
		}
		for _, object := range objects {
			_, comment, _ := strings.Cut(object.text, "# app: ")
			name, _, _ := strings.Cut(comment, "\n")
			apps[name] = deployed{objects: append(apps[name].objects, object.fields)}
		}
		delete(apps, "filler")
		all[environment.Name] = apps
	}
	for _, problem := range slices.Concat(report.Errors, report.Findings) {
		if problem.Rule != "" && (problem.Rule != "schema" || !strings.Contains(problem.Path, "annotations")) {
			continue // Argo CD leaves the rest to the cluster
		} else if all[problem.Environment] == nil {
			s.t.Fatal(problem.Message)
		}
		all[problem.Environment][problem.App] = deployed{err: errors.New(problem.Message)}
	}
	return all
}

// addGenerated adds the Applications that sets generate, as a review has them. No command prints them whole.
func addGenerated(t testing.TB, environment *run.Environment, apps map[string]deployed) {
	for _, definition := range environment.Survey().Definitions {
		if app := apps[definition.Name]; definition.Generator != nil {
			app.application = decodeFields(t, definition.YAML())
			apps[definition.Name] = app
		}
	}
}

func refusalIn(apps map[string]deployed) (refusals error) {
	for _, name := range slices.Sorted(maps.Keys(apps)) {
		refusals = errors.Join(refusals, apps[name].err)
	}
	return refusals
}

// differenceOfEnvironment is "" if both refuse something, or both deploy the same.
func differenceOfEnvironment(theirs, ours map[string]deployed) string {
	if theirRefusal, ourRefusal := refusalIn(theirs), refusalIn(ours); theirRefusal != nil || ourRefusal != nil {
		return differenceOfApp(deployed{err: theirRefusal}, deployed{err: ourRefusal})
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(theirs)), slices.Sorted(maps.Keys(ours))) {
		if difference := differenceOfApp(theirs[name], ours[name]); difference != "" {
			return fmt.Sprintf("Argo CD has %v, and render-ci %v; in %s: %s",
				slices.Sorted(maps.Keys(theirs)), slices.Sorted(maps.Keys(ours)), name, difference)
		}
	}
	return ""
}

func differenceOfApp(theirs, ours deployed) string {
	switch {
	case theirs.err != nil && ours.err != nil:
		return ""
	case theirs.err != nil:
		return "only Argo CD refuses: " + theirs.err.Error()
	case ours.err != nil:
		return "only render-ci refuses: " + ours.err.Error()
	}
	application := func(app deployed) []string {
		text, _ := json.MarshalIndent(withoutZeros(map[string]any(app.application)), "", " ") // it came from JSON
		return []string{string(text)}
	}
	return cmp.Or(firstDifference(asArgoCDShows(theirs.objects), asArgoCDShows(ours.objects)),
		firstDifference(application(theirs), application(ours)))
}

// withoutZeros leaves out what Argo CD's types cannot tell from nothing, and the case of keys, which a templatePatch may vary.
func withoutZeros(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, field := range value {
			if field = withoutZeros(field); field != nil {
				kept[strings.ToLower(key)] = field
			}
		}
		if len(kept) > 0 {
			return kept
		}
	case []any:
		var kept []any
		for _, item := range value {
			kept = append(kept, withoutZeros(item))
		}
		if len(kept) > 0 {
			return kept
		}
	default:
		if value != "" && value != false {
			return value
		}
	}
	return nil
}

// asArgoCDShows returns objects in comparable form, without the tracking annotation, and without the values of
// Secrets, which Argo CD's API hides.
func asArgoCDShows(objects []fields) []string {
	var shown []referenceObject
	for _, object := range objects {
		object = object.clone()
		metadata := object.at("metadata")
		if delete(metadata.at("annotations"), "argocd.argoproj.io/tracking-id"); len(metadata.at("annotations")) == 0 {
			delete(metadata, "annotations")
		}
		if object.text("kind") == "Secret" {
			object = fields{"kind": "Secret", "type": object["type"], "metadata": map[string]any{
				"name": metadata["name"], "namespace": metadata["namespace"],
			}, "keys": slices.Sorted(maps.Keys(object.at("data").orElse(object.at("stringData"))))}
		}
		shown = append(shown, referenceObject{fields: object})
	}
	return comparableForm(shown, func(referenceObject) bool { return false })
}

// expectSyncToApply syncs an Application of ConfigMaps, and compares the names of what it applied.
func (a *argoCD) expectSyncToApply(t *testing.T, application fields, objects []fields) {
	metadata := application.at("metadata")
	a.prepare(t, application.at("spec").at("destination").text("namespace"), "default")
	if _, err := callArgoCD(argoCDPort, "applications/"+metadata.text("name")+"/sync", fields{}); err != nil {
		t.Fatal(err)
	}
	operation := a.awaitApplication(t, application, func(current fields) bool {
		return current.at("status").at("operationState")["finishedAt"] != nil
	}).at("status").at("operationState")
	applied, want := map[string]bool{}, map[string]bool{}
	for _, resource := range operation.at("syncResult").items("resources") {
		applied[resource.text("name")] = true
	}
	for _, object := range objects {
		if name := object.at("metadata").text("name"); !strings.HasSuffix(name, "-delete") && name != "skip" {
			want[name] = true
		}
	}
	if operation.text("phase") != "Succeeded" || !maps.Equal(applied, want) {
		t.Errorf("%s: the sync applied %v, and render-ci has %v", operation.text("message"), applied, want)
	}
}
