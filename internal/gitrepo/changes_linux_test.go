package gitrepo

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"testing"
)

// edits leave the working tree, the index and the commit apart in each way that there is.
const edits = `
echo 2 > edited.yaml; echo 2 > edited.go; echo 2 > chart/files/edited.go
echo 2 > staged.go; echo 2 > reverted.go; echo 2 > added.go; git add staged.go reverted.go added.go; echo 1 > reverted.go
touch -r same-time.yaml time; echo 2 > same-time.yaml; touch -r time same-time.yaml; touch touched.yaml
chmod +x executable.yaml; git update-index --chmod=+x executable-in-index.yaml
rm gone.go; rm -r gone; git rm -q removed.go; git rm -q --cached forgotten.go
rm to-link.go; ln -s chart to-link.go; rm to-dir.go; mkdir to-dir.go; echo 1 > to-dir.go/a
rm -r to-file; echo 1 > to-file; mv dir-to-link moved; ln -s moved dir-to-link; ln -sfn many link
mkdir -p new/deep ignored; echo 1 > new/deep/a.go; echo 1 > ignored/a.yaml; echo ignored > .git/info/exclude
echo 1 > intended.go; git add -N intended.go
git update-index --assume-unchanged assumed.yaml; echo 2 > assumed.yaml
git update-index --skip-worktree skipped/a.yaml; rm -r skipped
git init -q nested; git -C module commit -q --allow-empty -m two
`

func TestTheIndexIsReadAsGitReadsIt(t *testing.T) {
	for _, c := range []struct{ format, version string }{{"sha1", "2"}, {"sha256", "4"}} {
		dir := t.TempDir()
		shell := func(script string) {
			command := exec.Command("sh", "-ec", `git() { command git -c user.name=a -c user.email=a@example.com "$@"; }; `+script)
			command.Dir = dir
			command.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_INDEX_VERSION=" + c.version}
			if output, err := command.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
		}
		shell(fmt.Sprintf(`git init -q --object-format=%[1]s; git init -q --object-format=%[1]s module
git -C module commit -q --allow-empty -m one
mkdir -p many chart/files gone to-file dir-to-link skipped; ln -s chart link
for name in $(seq -f many/%%g.go 1000) many/$(printf %%0200d 0) edited.yaml edited.go chart/anchor chart/files/edited.go \
  staged.go reverted.go same-time.yaml touched.yaml executable.yaml executable-in-index.yaml gone.go gone/a.go removed.go \
  forgotten.go to-link.go to-dir.go to-file/a.go dir-to-link/a.go assumed.yaml skipped/a.yaml; do echo 1 > $name; done
git add --all; git commit -q -m all`, c.format) + edits)

		repo, err := Open(dir, true)
		must := func() {
			if t.Helper(); err != nil {
				t.Fatal(err)
			}
		}
		must()
		commit := gitIn(t, dir, "rev-parse", "HEAD")
		want, err := repo.Changed(t.Context(), commit)
		must()
		changes, err := repo.Changes(t.Context(), commit, Interest{
			File:   func(base string) bool { return path.Ext(base) == ".yaml" },
			Around: func(base string) bool { return base == "anchor" },
		})
		must()
		partly := slices.DeleteFunc(slices.Clone(want), func(name string) bool { return name == "edited.go" })
		if !slices.Equal(changes.Paths, partly) {
			t.Errorf("%v: got\n%q, want\n%q", c, changes.Paths, partly)
		}
		added, err := changes.Include(t.Context(), func(name string) bool { return path.Dir(name) == "." })
		if must(); !added || !slices.Equal(changes.Paths, want) {
			t.Errorf("%v: then got\n%q, want\n%q", c, changes.Paths, want)
		}

		entries, err := repo.Entries(t.Context(), commit)
		must()
		paths, entryOf, err := repo.listing(t.Context(), commit)
		if must(); len(paths) != len(entries) {
			t.Fatalf("%v: %d paths for %d entries", c, len(paths), len(entries))
		}
		for i, entry := range entries {
			if entryOf(i) != entry {
				t.Errorf("%v: got %v, want %v", c, entryOf(i), entry)
			}
		}

		data, err := os.ReadFile(filepath.Join(dir, ".git", "index"))
		must()
		for size := range 1000 {
			if (&index{hashSize: len(commit) / 2}).parse(data[:size*len(data)/2000]) {
				t.Errorf("%v: a part of the index passes for one", c)
			}
		}
		shell("git update-index --split-index")
		if repo.readIndex(t.Context()) != nil {
			t.Errorf("%v: a split index was taken for all of it", c)
		}
	}
}
