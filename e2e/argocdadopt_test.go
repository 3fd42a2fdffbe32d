//go:build e2e

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"

	"render-ci/internal/config"
	"render-ci/internal/determinism"
	"render-ci/internal/model"
	"render-ci/internal/pipeline"
	"render-ci/internal/run"
)

// TestAdoptDirectory runs init on a copy of RENDER_CI_ADOPT (`make adopt DIR=...`), or else of examples/, and compares each app
// of the config that it writes with a running Argo CD or, if it is no Application, with the real tools. Nothing is fetched.
// It calls the pipeline itself, since the command writes no file for an environment in which one app fails.
func TestAdoptDirectory(t *testing.T) {
	if !isolated(t) {
		return
	}
	s := newSandbox(t, "")
	t.Setenv("RENDER_CI_CACHE", s.cache)
	s.run("cp", "-a", cmp.Or(os.Getenv("RENDER_CI_ADOPT"), filepath.Join(repositoryRoot, "examples"))+"/.", s.dir).expect(t, 0)
	s.run("rm", "-rf", ".git", config.FileName, "rendered").expect(t, 0)
	s.git("init", "-q", "-b", "main")
	s.git("add", "-A", "--force")
	s.renderCI("init", "--offline").expect(t, 0)
	argo := s.moveToArgoCD(t)
	project, err := run.Open(t.Context(), run.Options{ConfigPath: s.path(config.FileName), Offline: true})
	if err != nil {
		t.Fatal(err)
	}
	outcomes, seen := map[string]int{}, map[string]bool{}
	var elsewhere []string // Applications that an environment leaves to the others
	for _, environment := range project.Config.Environments {
		discovered, apps, theirs := project.Discover(t.Context(), environment), map[string]string{}, map[string]deployed{}
		if environment.ArgoCD != nil {
			argo.addClusters(t, environment.ArgoCD.Clusters)
			argo.follow(t, s.argoCDRoots(environment), environment.ArgoCD, theirs)
		}
		for _, problem := range discovered.Errors {
			if apps[problem.App] = failureOutcome(problem.Message); theirs[problem.App].objects != nil {
				apps[problem.App] = different + ": only render-ci refuses: " + problem.Message
			}
		}
		generated := map[string]deployed{}
		addGenerated(t, discovered, generated)
		for _, app := range discovered.Apps {
			apps[app.Name] = cmp.Or(apps[app.Name], compareAdopted(s, project, argo, theirs, generated[app.Name], app))
		}
		for name := range theirs {
			if settings := environment.ArgoCD; settings.Select.At.File != "" || len(settings.Exclude) > 0 {
				elsewhere = append(elsewhere, name)
			} else if apps[name] == "" {
				apps[name] = fmt.Sprint(different, ": only Argo CD finds it: ", theirs[name].err)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(apps)) {
			seen[name] = true
			outcome, detail, _ := strings.Cut(apps[name], ": ")
			if outcomes[outcome]++; outcome != equal {
				t.Logf("%s: %s: %s: %s", outcome, environment.Name, name, detail)
			}
		}
	}
	if missed := slices.DeleteFunc(elsewhere, func(name string) bool { return seen[name] }); len(missed) > 0 {
		t.Errorf("no environment has %v", missed)
	}
	t.Logf("%d environments; apps by outcome: %v", len(project.Config.Environments), outcomes)
	if outcomes[different] > 0 || outcomes[equal] == 0 {
		t.Fail()
	}
}

// moveToArgoCD writes gitopsURL for each URL of the sandbox's own, serves it there, and starts Argo CD.
// It returns nil if no environment has Applications.
func (s *sandbox) moveToArgoCD(t *testing.T) *argoCD {
	var own []string
	buildOptions := "--enable-helm"
	for _, environment := range s.loadConfig().Environments {
		if environment.ArgoCD == nil {
			continue
		}
		if environment.ArgoCD.LoadAnywhere {
			buildOptions = "--enable-helm --load-restrictor LoadRestrictionsNone"
		}
		for _, address := range environment.ArgoCD.RepoURLs {
			parts := strings.FieldsFunc(strings.TrimSuffix(address.Value, ".git"), func(r rune) bool { return r == '/' || r == ':' })
			own = append(own, regexp.QuoteMeta(strings.Join(parts[len(parts)-2:], "/")))
		}
	}
	if own == nil {
		return nil
	}
	spellings := regexp.MustCompile(`(?i)(?:[a-z]+://|git@)[\w.@:-]+[/:](?:` + strings.Join(own, "|") + `)(?:\.git)?/?(["'\s]|$)`)
	revision := regexp.MustCompile(`\b(?:targetRevision|revision)["']?: *["']?([A-Za-z][\w./-]*)`)
	branches := map[string]bool{"master": true}
	for name := range strings.SplitSeq(s.git("ls-files", "-z", "--cached", "--others"), "\x00") {
		if text, _ := os.ReadFile(s.path(name)); spellings.Match(text) {
			s.write(name, spellings.ReplaceAllString(string(text), gitopsURL+"$1"))
			for _, match := range revision.FindAllStringSubmatch(string(text), -1) {
				branches[match[1]] = true
			}
		}
	}
	// The cluster that Argo CD sees is the test's, and so is its Helm.
	settings := decodeFields(t, s.read(config.FileName))
	settings.at("tools")["helm"] = config.BuiltinHelm3
	s.write(config.FileName, settings.with(readArgoFixtures(t).Config, "kubeVersion", "apiVersions"))
	argo := startArgoCD(t, fields{}, s.serveSources(http.NewServeMux())...)
	for name := range branches { // render-ci takes the working tree for any revision of this repository
		s.run("git", "branch", name) // main and HEAD are there already
	}
	argo.configure(t, buildOptions)
	return argo
}

// with returns the map as JSON, with some fields of another.
func (f fields) with(other fields, keys ...string) string {
	for _, key := range keys {
		f[key] = other[key]
	}
	return f.String()
}

// argoCDRoots returns the objects that someone would apply by hand for an environment.
func (s *sandbox) argoCDRoots(environment *config.Environment) (roots []fields) {
	add := func(objects []referenceObject, _ error) { // render-ci reports what is broken
		for _, object := range objects {
			roots = append(roots, fields(object.fields).clone())
		}
	}
	for _, pattern := range environment.ArgoCD.Applications {
		for _, command := range [][]string{{"kustomize", "build"}, {"helm", "template", "--namespace=argocd"}} {
			output, _ := s.realTool(command[0], append(command[1:], "./"+pattern.Value)...)
			add(readReferenceObjects(output))
		}
		for _, glob := range []string{pattern.Value, pattern.Value + "/*.{yaml,yml,json}"} {
			names, _ := doublestar.Glob(os.DirFS(s.dir), glob, doublestar.WithFilesOnly())
			for _, name := range names {
				add(readReferenceObjects(s.read(name)))
			}
		}
	}
	for _, app := range environment.Apps {
		if slices.ContainsFunc(environment.ArgoCD.FromApps, func(name model.Setting) bool { return name.Value == app.Name }) {
			objects, _, err := s.referenceApp(app)
			add(objects, err)
		}
	}
	return roots
}

func failureOutcome(message string) string {
	if strings.Contains(message, "--offline") {
		return "needs a download: " + message
	}
	return "refused: " + message
}

// compareAdopted returns an outcome and, after a colon, its details.
func compareAdopted(s *sandbox, project *run.Project, argo *argoCD, found map[string]deployed, ours deployed,
	app model.App) string {
	varies := false
	result, err := run.Inspect(s.t.Context(), project, app, nil, func(result *pipeline.Result) *pipeline.Result {
		varies = len(determinism.Analyze(result).Objects) > 0
		return result
	})
	if ours.err = err; err == nil {
		for _, object := range result.Objects {
			ours.objects = append(ours.objects, decodeFields(s.t, object.YAML()))
		}
	}
	theirs, isFound := found[app.Name]
	namespace := app.Namespace.Value
	if app.Deployer == nil {
		var objects []referenceObject
		objects, namespace, theirs.err = s.referenceApp(app)
		theirs.objects = nil
		for _, object := range objects {
			theirs.objects = append(theirs.objects, object.fields)
		}
	} else if !isFound {
		theirs.err = errors.New("Argo CD does not reach it")
	}
	if ours.err != nil && theirs.err != nil {
		return failureOutcome(ours.err.Error())
	}
	if varies && theirs.err == nil {
		return "varies between renders: no two renders are equal, so it is not compared"
	}
	if spec := ours.application.at("spec"); spec != nil && theirs.application.at("spec").text("project") == "default" {
		spec["project"] = "default" // generate puts that in place of a template
	}
	for _, object := range slices.Concat(theirs.objects, ours.objects) {
		// The real tools fill in no namespace, and Argo CD cannot know the scope of a kind whose CRD is not installed.
		if metadata := object.at("metadata"); metadata.text("namespace") == namespace &&
			(app.Deployer == nil || argo.collection(s.t, object) == "") {
			delete(metadata, "namespace")
		}
	}
	if difference := differenceOfApp(theirs, ours); difference != "" {
		return different + ": " + difference
	}
	return equal
}
