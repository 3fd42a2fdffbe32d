package output

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/workspace"
)

var layout = Layout{Dir: "rendered", SeparateCRDs: true}

const (
	crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: a.example.com\n" +
		"spec:\n  versions:\n  - name: v1\n"
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n"
)

func read(text string, bodies *manifest.Bodies) ([]*manifest.Object, error) {
	files := map[string]string{"rendered/prod.yaml": text}
	return Reader{layout, noDirectory, func(name string) (string, error) { return files[name], nil }, bodies}.Objects("prod", nil)
}

func noDirectory(string) ([]string, error) { return nil, nil }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestEveryNameLeadsBackToItsEnvironment(t *testing.T) {
	for _, name := range append(layout.flatNames("eu.prod"), "rendered/eu.prod/deploy.yaml", "rendered/eu.prod/a/b.yaml") {
		if got := layout.EnvironmentOf(name); got != "eu.prod" {
			t.Errorf("%s is of %q", name, got)
		}
	}
	for _, name := range []string{"prod.yaml", "rendered/a/prod.yaml", "rendered/README.md"} {
		if got := layout.EnvironmentOf(name); got != "" {
			t.Errorf("%s is of %q", name, got)
		}
	}
}

func TestStatusFollowsTheDisk(t *testing.T) {
	dir := t.TempDir()
	d := Open(must(workspace.Open(dir)), layout, &manifest.Bodies{})
	objects := must(read("---\n# app: web\n"+crd+"---\n# app: web\n"+configMap, nil))
	files := layout.Files("prod", objects, nil)
	expect := func(want model.Status, wantForeign bool) {
		t.Helper()
		if status, foreign, err := d.Status(files[0]); status != want || foreign != wantForeign || err != nil {
			t.Errorf("got %s, foreign %t, %v; want %s, foreign %t", status, foreign, err, want, wantForeign)
		}
	}
	expect(model.Missing, false)
	if err := d.Write(files); err != nil || len(files) != 2 {
		t.Fatal(files, err)
	}
	expect(model.Current, false)
	if again := must(d.Objects("prod", objects)); !slices.Equal(again, objects) {
		t.Errorf("read %v, want the very objects that were written", again)
	}
	written := must(d.Text(files[0].Name))
	for text, want := range map[string]model.Status{
		strings.ReplaceAll(written, "\n", "\r\n"): model.Current, "\ufeff" + written: model.Current,
		written[:len(written)-1] + "\r\n": model.Current, strings.Replace(written, "kind", "Kind", 1): model.Stale,
		written + "\n": model.Stale, written[:len(written)-1]: model.Stale, configMap: model.Stale,
	} {
		if err := os.WriteFile(filepath.Join(dir, files[0].Name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		expect(want, text == configMap)
	}
}

// Whatever a rendered file holds, reading it gives an error, or objects that survive being written and read again.
func FuzzRead(f *testing.F) {
	f.Add(Header + "---\n# app: a\n" + crd)
	f.Add("apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: A, metadata: &m {name: a}, b: *m, c: [yes, 0x1, 1e3, ~]}\n")
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := read(text, &manifest.Bodies{})
		if err != nil {
			return
		}
		for _, object := range objects {
			object.App = "a"
		}
		again, err := read(strings.Join(slices.Collect(Text(objects)), ""), nil)
		if err != nil || !slices.EqualFunc(again, objects, func(a, b *manifest.Object) bool { return a.Root().Equal(b.Root()) }) {
			t.Fatalf("%q does not survive: %v", text, err)
		}
	})
}

func TestFileNamesAreSafeAndDistinct(t *testing.T) {
	seen := map[string]string{}
	long := strings.Repeat("a", 300)
	for _, name := range []string{"web", "Web", "system:web", "system-web", "../web", "nul", "con.a", "a.", "deploy.yaml", long,
		long + "b"} {
		got := fileName(name)
		if got != strings.ToLower(got) || strings.ContainsAny(got, `/\:`) || reservedName().MatchString(got) || len(got) > longestName {
			t.Errorf("%q becomes %q", name, got)
		}
		if earlier, taken := seen[got]; taken {
			t.Errorf("%q and %q both become %q", earlier, name, got)
		}
		seen[got] = name
	}
}
