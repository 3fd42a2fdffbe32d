//go:build e2e

package e2e

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
)

// In a large repository, the base and the index are copied only as far as they are read, and only files that can matter are
// looked at for edits. That must show in no report.
func TestUnrelatedFilesChangeNoReport(t *testing.T) {
	t.Parallel()
	commit := regexp.MustCompile(`\b[0-9a-f]{7,40}\b`)
	reports := func(unrelated int) (all []string) {
		s := newSandbox(t, `-- .gitattributes --
*.txt text eol=crlf
-- src/deploy/render-ci.yaml --
version: 1
tools: {helm: 3.22.1, kustomize: 5.8.2}
apps:
  web: {namespace: shop, helm: {chart: ../../charts/web, valueFiles: [../p3/values.yaml]}}
  plain: {namespace: shop, manifests: ["../../plain/**/*.yaml"]}
environments: {prod: {argocd: {applications: [apps.yaml], repoURLs: [https://example.com/own.git], exclude: [other]}}}
-- src/deploy/apps.yaml --
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: other, namespace: argocd}
spec:
  source: {repoURL: https://example.com/own.git, path: src/p7/other}
  destination: {name: in-cluster, namespace: shop}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: notes, namespace: argocd}
spec:
  source: {repoURL: https://example.com/own.git, path: notes, targetRevision: main}
  destination: {name: in-cluster, namespace: shop}
-- notes/main.jsonnet --
{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'notes'}, data: {text: importstr '../src/p8/notes.ini'}}
-- src/p8/notes.ini --
one
-- src/p7/other/run.sh --
-- src/p9/kustomization.yaml --
configMapGenerator: [{name: a, files: [deep/a.ini]}]
-- src/p9/deep/a.ini --
-- unused/Chart.yaml --
-- unused/files/a.ini --
-- src/p10/a.libsonnet --
-- src/p10/edited.go --
-- src/p10/replaced.go --
-- src/p3/values.yaml --
tag: v1
-- charts/web/Chart.yaml --
{apiVersion: v2, name: web, version: 1.0.0}
-- charts/web/templates/settings.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {tag: {{ .Values.tag }}, text: {{ .Files.Get "a.txt" | quote }}}}
-- plain/deep/down/a.yaml --
{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}
-- plain/b.yaml --
{apiVersion: v1, kind: ServiceAccount, metadata: {name: b}}
-- src/p5/linked.yaml --
{apiVersion: v1, kind: ServiceAccount, metadata: {name: linked}}
`)
		run := func(code int, args ...string) {
			t.Helper()
			r := s.renderCI(append(args, "-C", "src/deploy", "--offline")...).expect(t, code)
			all = append(all, commit.ReplaceAllString(r.String(), "COMMIT"))
		}
		s.addUnrelated(unrelated)
		s.git("init", "--quiet", "--initial-branch=main")
		run(0, "render")
		s.commitAll()

		s.write("src/p3/values.yaml", "tag: v2\n")
		s.git("rm", "--quiet", "plain/deep/down/a.yaml")
		run(1, "check", "--staged")
		run(0, "render")
		run(0, "diff", "--base", "main")
		s.git("add", "--all")
		run(0, "check", "--staged")

		// Of these unstaged edits, the first shows in an object, the next is unrelated, and the others are not reviewed.
		s.commitAll()
		edited := []string{"src/p8/notes.ini", "src/p10/edited.go",
			"src/p7/other/run.sh", "src/p9/deep/a.ini", "unused/files/a.ini", "src/p10/a.libsonnet", "src/p11/new/values.yaml"}
		for _, name := range edited {
			s.write(name, "two\n")
		}
		replaced := s.path("src/p10/replaced.go")
		if err := errors.Join(os.Remove(replaced), os.Symlink("../p9", replaced)); err != nil {
			t.Fatal(err)
		}
		run(0, "diff", "--base", "main")
		if report := all[len(all)-1]; strings.Count(report, ": not reviewed: ") != 6 || !strings.Contains(report, "+ two") {
			t.Errorf("with %d unrelated files:\n%s", unrelated, report)
		}
		s.git("reset", "--quiet", "--hard")
		s.git("clean", "--quiet", "--force", "-d")

		// The commit would lack a file that the output needs, and then one whose name is only announced.
		s.write("plain/new/c.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: c}}\n")
		run(0, "render")
		s.git("add", "src/deploy")
		run(1, "check", "--staged")
		s.git("add", "--intent-to-add", "plain")
		run(1, "check", "--staged")
		run(1, "render", "--staged")
		all = append(all, s.read("src/deploy/rendered/prod.yaml"))

		// The base has a symlink into a directory that nothing else reads, and a file that git converts.
		if err := os.Symlink("../src/p5/linked.yaml", s.path("plain/link.yaml")); err != nil {
			t.Fatal(err)
		}
		for _, step := range []func(){
			func() {},
			func() { s.git("rm", "--quiet", "plain/link.yaml"); s.write("charts/web/a.txt", "a\r\n") },
		} {
			step()
			run(0, "render")
			s.commitAll()
			s.write("src/p3/values.yaml", s.read("src/p3/values.yaml")+"# Edited.\n")
			s.replace("src/p3/values.yaml", "tag: v", "tag: vv")
			run(0, "render")
			run(0, "diff", "--base", "main")
		}
		return all
	}
	small, large := reports(0), reports(1500)
	for i := range small {
		if small[i] != large[i] {
			t.Errorf("step %d in a small repository:\n%s\nin a large one:\n%s", i, small[i], large[i])
		}
	}
}
