//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each environment's import must render what `helmfile template` prints.
func TestHelmfileImportEqualsHelmfile(t *testing.T) {
	t.Parallel()
	g, helm := startGitea(t), tool(t, builtinHelms["4"].set, "helm")
	gitURL, pushURL := g.newRepository("charts", false)
	archive, err := os.ReadFile("testdata/helmfile.txtar")
	if err != nil {
		t.Fatal(err)
	}
	s := newSandbox(t, strings.NewReplacer("REGISTRY", g.host+"/"+g.user, "GIT_URL", gitURL,
		"REPOSITORY", g.url+"/api/packages/"+g.user+"/helm").Replace(string(archive)))
	path := strings.Join([]string{filepath.Dir(helm), filepath.Dir(tool(t, "kustomize", "kustomize")), os.Getenv("PATH")}, ":")
	s.env = append(s.env, "PATH="+path, "TMPDIR="+t.TempDir(), "HELMFILE_UPGRADE_NOTICE_DISABLED=1", "IMAGE_TAG=9f8e7d6")

	s.git("init", "-qb", "main")
	s.git("add", "-A")
	s.git("commit", "-qm", "first")
	s.git("tag", "v1")
	s.git("push", "-q", "--tags", pushURL, "main")
	s.run(helm, "registry", "login", g.host, "--plain-http", "--username", g.user, "--password", g.token).expect(t, 0)
	packages := t.TempDir()
	for _, version := range []string{"1.0.0", "1.1.0"} {
		s.run(helm, "package", "charts/echo", "--version", version, "-d", packages).expect(t, 0)
		name := filepath.Join(packages, "echo-"+version+".tgz")
		chart, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		g.send("POST", "/api/packages/"+g.user+"/helm/api/charts", "application/gzip", chart)
		s.run(helm, "push", name, "oci://"+g.host+"/"+g.user, "--plain-http").expect(t, 0)
	}

	expectIn(t, s.renderCI("init").expect(t, 0).stdout, "helmfile -e prod build --embed-values | render-ci init --helmfile prod=-")
	helmfile := tool(t, "services", "helmfile")
	// The order counts: the import takes an untracked rendered/prod.yaml for the prod.yaml that the helmfile names.
	for _, environment := range []string{"dev", "prod"} {
		count := map[string]int{"dev": 4, "prod": 14}[environment]
		templated := s.run(helmfile, "-e", environment, "template").expect(t, 0).stdout
		imported := s.run("sh", "-c", `"$0" -e $2 build --embed-values | "$1" init --helmfile $2=-`, helmfile, binary, environment)
		if strings.Contains(imported.expect(t, 0).stdout, "may differ") {
			t.Errorf("all of %s can be carried over: %s", environment, imported)
		}
		s.renderCI("render", environment).expect(t, 0)

		theirs, err := readReferenceObjects(templated)
		if err != nil {
			t.Fatal(err)
		}
		ours, err := readReferenceObjects(s.read("rendered/" + environment + ".yaml"))
		if err != nil {
			t.Fatal(err)
		}
		isFilled := func(object referenceObject) bool { return object.metadata()["name"] == "plain" }
		if difference := firstDifference(comparableForm(theirs, isFilled), comparableForm(ours, isFilled)); difference != "" {
			t.Errorf("%s: %s", environment, difference)
		}
		if len(theirs) != count {
			t.Errorf("%s: helmfile gives %d objects, not %d", environment, len(theirs), count)
		}
	}
	expectIn(t, s.read("render-ci.yaml"), "- values/web/prod.yaml")
}
