//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"render-ci/internal/config"
	"render-ci/internal/report"
)

// TestCompareDirectory compares render-ci with the real tools on every chart and kustomization below
// RENDER_CI_COMPARE (`make compare DIR=...`), or else below examples/. A chart is rendered with its
// defaults, with each of its ci/ values files, and through an overlay.
func TestCompareDirectory(t *testing.T) {
	t.Parallel()
	dir := os.Getenv("RENDER_CI_COMPARE")
	if dir == "" {
		dir = filepath.Join(repositoryRoot, "examples")
	}
	s := newSandbox(t, "-- overlay/kustomization.yaml --\nlabels:\n- pairs: {compared: \"yes\"}\n")
	s.run("cp", "-a", dir+"/.", s.path("input")).expect(t, 0)
	cases := findCases(t, s)
	environments := map[string]any{}
	for i, c := range cases {
		environments[caseName(i)] = map[string]any{"apps": map[string]any{"app": c.app}}
	}
	written, err := json.MarshalIndent(map[string]any{
		"version": 1, "environments": environments,
		"policy": map[string]any{"rules": map[string]string{"plaintext-secret": "off"}},
	}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	s.write(config.FileName, string(written))

	first, second := s.jsonReport("render", "--offline"), s.jsonReport("check", "--offline", "--no-cache")
	outcomes, equalInputs, objects := map[string]int{}, map[string]bool{}, 0
	for i, environment := range s.loadConfig().Environments {
		outcome, count, detail := compareCase(s, environment, first, second.Environments[i].Status)
		outcomes[outcome]++
		switch outcome {
		case equal:
			equalInputs[cases[i].input], objects = true, objects+count
		case different:
			t.Errorf("%s: %s", cases[i].label, detail)
		}
	}
	t.Logf("%d cases: %v; %d charts and kustomizations, with %d objects, came out equal", len(cases), outcomes, len(equalInputs), objects)
	if outcomes[equal] == 0 {
		t.Error("nothing could be compared")
	}
}

const (
	equal     = "equal"
	different = "different"
)

func compareCase(s *sandbox, environment *config.Environment, first report.Report, second report.Status) (outcome string, count int, detail string) {
	count, detail, err := s.differenceFromReference(environment)
	switch {
	case err != nil:
		return "refused by the real tools", 0, ""
	case count == 0:
		return "empty", 0, ""
	case detail == "" && second == report.Current:
		return equal, count, ""
	case detail == "":
		detail = "the second run found the file " + string(second)
	}
	once, _, _ := s.referenceEnvironment(environment)
	for range 3 {
		if again, _, _ := s.referenceEnvironment(environment); !slices.Equal(once, again) {
			return "not deterministic", 0, ""
		}
	}
	for _, finding := range first.Findings {
		if finding.Environment == environment.Name && finding.Rule == "nondeterministic" {
			return "not deterministic by the rule", 0, ""
		}
	}
	for _, problem := range first.Errors {
		if problem.Environment == environment.Name {
			detail += fmt.Sprintf("\n%s: %s", problem.Source, problem.Message)
		}
	}
	return different, count, detail
}

func (s *sandbox) jsonReport(args ...string) report.Report {
	s.t.Helper()
	ran := s.renderCI(append(args, "--format", "json")...)
	var result report.Report
	if err := json.Unmarshal([]byte(ran.stdout), &result); err != nil || len(result.Environments) == 0 {
		s.t.Fatalf("no report: %v\n%s", err, ran)
	}
	return result
}

// comparedCase is one way of rendering one chart or kustomization.
type comparedCase struct {
	input, label string
	app          map[string]any
}

func caseName(index int) string { return fmt.Sprintf("case-%05d", index) }

func findCases(t *testing.T, s *sandbox) []comparedCase {
	var cases []comparedCase
	files := os.DirFS(s.dir)
	exists := func(name string) bool { _, err := fs.Stat(files, name); return err == nil }
	err := fs.WalkDir(files, "input", func(dir string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return err
		case entry.Name() == ".git":
			return fs.SkipDir
		case exists(dir + "/kustomization.yaml"), exists(dir + "/kustomization.yml"):
			cases = append(cases, comparedCase{dir, dir, map[string]any{"kustomize": map[string]string{"path": dir}}})
		}
		if !exists(dir + "/Chart.yaml") {
			return nil
		}
		chart := func(label string, valueFiles ...string) comparedCase {
			return comparedCase{dir, dir + " " + label, map[string]any{"namespace": "compared", "helm": map[string]any{"chart": dir, "valueFiles": valueFiles}}}
		}
		overlaid := chart("through an overlay")
		overlaid.app["kustomize"] = map[string]string{"path": "overlay"}
		cases = append(cases, chart("with its defaults"), overlaid)
		valueFiles, _ := fs.ReadDir(files, dir+"/ci") // many charts have none
		for _, file := range valueFiles {
			if strings.HasSuffix(file.Name(), ".yaml") {
				cases = append(cases, chart("with ci/"+file.Name(), path.Join(dir, "ci", file.Name())))
			}
		}
		return fs.SkipDir
	})
	if err != nil {
		t.Fatal(err)
	}
	return cases
}
