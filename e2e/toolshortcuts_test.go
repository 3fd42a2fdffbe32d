//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

// install puts a program in the sandbox, and names it as the pinned helm or kustomize.
func (s *sandbox) install(name, content string) {
	s.write(name+".new", content)
	s.run("install", "-m", "755", name+".new", name).expect(s.t, 0) // see installGitea
	s.env = append(s.env, "RENDER_CI_"+strings.ToUpper(name)+"="+s.path(name))
}

func TestAProgramIsAskedItsVersionOnceUntilItIsReplaced(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, toolSite).pin(oldTools)
	program, err := os.ReadFile(tool(t, "old", "kustomize"))
	s.check(err)
	s.install("kustomize", string(program))
	s.renderCI("render", "--offline").expect(t, 0)

	// No program can be started without a temporary directory.
	s.env = append(s.env, "TMPDIR="+s.path("absent"))
	s.renderCI("check", "--offline").expect(t, 0)
	expectIn(t, s.renderCI("check", "--offline", "--no-cache").expect(t, 2).stderr, "cannot make a temporary directory")
	s.env = s.env[:len(s.env)-1]

	before, err := os.Stat(s.path("kustomize"))
	s.check(err)
	s.install("kustomize", string(bytes.ReplaceAll(program, []byte("v5.4.3"), []byte("v5.4.9"))))
	s.check(os.Chtimes(s.path("kustomize"), before.ModTime(), before.ModTime()))
	expectIn(t, s.renderCI("check", "--offline").expect(t, 2).stderr, "RENDER_CI_KUSTOMIZE names version 5.4.9")
}

func TestAProgramBehindAWrapperIsNoticedWhenReplaced(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, toolSite).pin(oldTools)
	s.check(os.Symlink(tool(t, "old", "helm"), s.path("current")))
	s.install("helm", fmt.Sprintf("#!/bin/sh\nexec %s \"$@\"\n", s.path("current")))
	s.renderCI("render", "--offline").expect(t, 0)
	s.run("ln", "-sf", tool(t, "helm4", "helm"), "current").expect(t, 0)
	expectIn(t, s.renderCI("check", "--offline").expect(t, 2).stderr, "RENDER_CI_HELM names version 4.2")
}

func TestAPinnedKustomizeSeesACRDsVersionsOnlyIfItMayNeedThem(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, toolSite).pin(oldTools)
	s.write("chart/crds/big.yaml", generatedCRD("Big", "app", 4, rand.New(rand.NewPCG(1, 1))))
	s.install("kustomize", fmt.Sprintf("#!/bin/sh\n[ $1 = build ] && /bin/cat $2/* >%s\nexec %s \"$@\"\n", s.path("seen"),
		tool(t, "old", "kustomize")))
	for overlay, sees := range map[string]bool{
		overlayLabel("prod"): false,
		"patches: [{target: {kind: Custom.*}, patch: '- {op: replace, path: /spec/versions/0/name, value: v2}'}]": true,
	} {
		s.write("overlay/kustomization.yaml", overlay)
		s.renderCI("render", "--offline").expect(t, 0)
		if strings.Contains(s.read("seen"), "openAPIV3Schema") != sees {
			t.Errorf("with %s, kustomize was given:\n%s", overlay, s.read("seen"))
		}
		s.expectEqualToReference()
	}
}

func TestACallThatTplPutsTogetherIsFoundWithAPinnedHelm(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, toolSite).pin(helm4)
	s.replace("chart/templates/map.yaml", ".Capabilities.HelmVersion.Version", `tpl (print "{" "{ no" "w.Year }" "}") .`)
	expectIn(t, s.renderCI("render", "--offline").expect(t, 1).stdout, "nondeterministic", "data.helm")
}

func TestAPinnedHelmSeesACRDsVersionsOnlyIfATemplateMayNeedThem(t *testing.T) {
	t.Parallel()
	crd := generatedCRD("Big", "app", 4, rand.New(rand.NewPCG(1, 1)))
	digestOf := func(call string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: sum}, data: {a: x{{ " + call + " . | sha256sum }} }}"
	}
	const lastText = "          last:\n            description: |+\n              ends in spaces  \n\n"
	for _, tools := range []pinning{oldTools, helm4} {
		for name, c := range map[string]struct {
			crd, other string
			sees       bool
		}{
			"plain":     {crd + lastText, "", false},
			"in an if":  {"{{- if true -}}\n\n" + crd + lastText + "{{- end }}\n", "", false},
			"included":  {crd, digestOf(`include "web/templates/crd.yaml"`), true},
			"by tpl":    {crd, digestOf("tpl .Values.text"), true},
			"defined":   {`{{ define "crd" }}` + "\n" + crd + `{{ end }}{{ include "crd" . }}`, digestOf(`include "crd"`), true},
			"continued": {crd + "          last: {description: {{ .Chart.Name }} }\n", "", true},
		} {
			t.Run(tools.helm+"/"+name, func(t *testing.T) {
				t.Parallel()
				s := newSandbox(t, toolSite).pin(tools)
				s.write("chart/templates/crd.yaml", c.crd)
				s.write("chart/templates/other.yaml", c.other)
				if name == "by tpl" {
					s.write("chart/values.yaml", `text: '{{ include (print .Template.BasePath "/crd.yaml") . }}'`)
				}
				s.install("helm", fmt.Sprintf("#!/bin/sh\n[ -f chart.tgz ] && /bin/cat chart.tgz >>%s\nexec %s \"$@\"\n", s.path("seen"),
					tool(t, tools.helmSet, "helm")))
				s.renderCI("render", "--offline").expect(t, 0)
				if strings.Contains(s.read("seen"), "openAPIV3Schema") != c.sees { // the archive is not compressed
					t.Errorf("want Helm to see the versions: %t", c.sees)
				}
				s.expectEqualToReference()
			})
		}
	}
}

func TestAReviewOfACommentInTheConfigRendersNoLeftOutSecret(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, toolSite+"-- .gitignore --\n/helm*\n/calls\n").pin(oldTools)
	s.write("chart/templates/secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {mode: fast}}\n")
	s.write("render-ci.yaml", s.read("render-ci.yaml")+"secrets: [{treat: provided}]\n")
	s.install("helm", fmt.Sprintf("#!/bin/sh\necho $1 >>%s\nexec %s \"$@\"\n", s.path("calls"), tool(t, "old", "helm")))
	s.renderCI("render", "--offline").expect(t, 0)
	s.commitAll()
	renders := func() bool {
		s.write("calls", "")
		s.renderCI("diff", "--base", "main", "--offline").expect(t, 0)
		return strings.Contains(s.read("calls"), "template")
	}
	if s.write("render-ci.yaml", "# A comment.\n"+s.read("render-ci.yaml")); renders() {
		t.Error("a comment had Helm run again")
	}
	if s.replace("chart/templates/secret.yaml", "fast", "slow"); !renders() {
		t.Error("an edit of the Secret did not have Helm run")
	}
}
