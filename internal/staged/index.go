package staged

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"render-ci/internal/diag"
	"render-ci/internal/gitrepo"
	"render-ci/internal/workspace"
)

// index is git's index for the working tree at root.
type index struct{ root string }

// git runs a command and returns its NUL-separated output. It keeps the variables that git gives
// a hook: under `commit -a` or `commit PATH`, only GIT_INDEX_FILE leads to what is being committed.
func (i index) git(ctx context.Context, args ...string) ([]string, error) {
	return i.gitOn(ctx, "", args...)
}

func (i index) gitOn(ctx context.Context, input string, args ...string) ([]string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir, command.Stdin, command.Stderr = i.root, strings.NewReader(input), &stderr
	// The pathspecs here say themselves how they match.
	command.Env = append(os.Environ(), "GIT_LITERAL_PATHSPECS=0", "GIT_GLOB_PATHSPECS=0")
	output, err := command.Output()
	if err != nil {
		reason, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
		return nil, diag.Failf("--staged cannot read git's index: %s", cmp.Or(reason, err.Error())).
			WithFix("run it in a git repository with git on PATH, or leave out --staged")
	}
	return slices.DeleteFunc(strings.Split(string(output), "\x00"), func(field string) bool { return field == "" }), nil
}

// refuseConflicts fails if nothing could be committed, wherever the conflict is.
func (i index) refuseConflicts(ctx context.Context) error {
	if _, _, ok := gitrepo.Committable(ctx, i.root); ok {
		return nil
	}
	entries, err := i.git(ctx, "ls-files", "-z", "--unmerged")
	if len(entries) > 0 {
		_, name, _ := strings.Cut(entries[0], "\t")
		return diag.Failf("%s has an unresolved merge conflict", name).WithFix("resolve it and `git add` it")
	}
	return err
}

// unstaged returns the absolute paths within some pathspecs at which the working tree may differ from the index, sorted.
// Ignored files count, as a commit lacks them too. A directory with nothing staged is one path.
func (i index) unstaged(ctx context.Context, pathspecs []string) ([]string, error) {
	// ls-files --modified would look at every file, whatever the pathspecs.
	statuses, err := i.git(ctx, append([]string{"--no-optional-locks", "status", "--porcelain", "-z", "--no-renames",
		"--untracked-files=no", "--ignore-submodules=dirty", "--"}, pathspecs...)...)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, status := range statuses {
		if status[1] != ' ' { // its second letter compares the working tree with the index
			names = append(names, status[len("XY "):])
		}
	}
	entries, err := i.git(ctx,
		append([]string{"ls-files", "-z", "-v", "--cached", "--others", "--directory", "--"}, pathspecs...)...)
	for _, entry := range entries {
		if tag, name, _ := strings.Cut(entry, " "); tag != "H" { // not an ordinary entry, whose edits git looks for
			names = append(names, name)
		}
	}
	for n, name := range names {
		names[n] = filepath.Join(i.root, filepath.FromSlash(name))
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// pathspecsOf returns a few pathspecs that take in all that a run in files could have seen, so that the rest of a large
// repository costs nothing.
func pathspecsOf(files *workspace.Workspace, outputDir string) (pathspecs []string) {
	const most = 16                      // git tries each on every entry of the index
	output, _ := files.Locate(outputDir) // the run has reported an error
	looked, listed := files.Seen()
	children, isListed := map[string][]string{}, map[string]bool{output: true}
	for _, path := range listed {
		isListed[path] = true
	}
	isChild := map[string]bool{files.Root: true}
	for _, path := range slices.Sorted(slices.Values(looked)) {
		// Nothing may have looked at the directories above a symlink's target.
		for ; !isChild[path]; path = filepath.Dir(path) {
			isChild[path], children[filepath.Dir(path)] = true, append(children[filepath.Dir(path)], path)
		}
	}
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return err == nil
	}
	var cover func(path string) []string
	cover = func(path string) (paths []string) {
		// What is in a directory speaks for it, unless that is a symlink or another repository.
		if info, err := os.Lstat(path); err != nil || !info.IsDir() || isListed[path] || path == filepath.Dir(path) ||
			!slices.ContainsFunc(children[path], exists) || (path != files.Root && exists(filepath.Join(path, ".git"))) {
			return []string{path}
		}
		for _, child := range children[path] {
			if paths = append(paths, cover(child)...); len(paths) > most && path != files.Root {
				return []string{path}
			}
		}
		return paths
	}
	paths := cover(files.Root)
	if paths[0] == files.Root || len(paths) > 4*most {
		return nil
	}
	for _, path := range paths {
		relative, _ := filepath.Rel(files.Root, path) // it is below that
		pathspecs = append(pathspecs, ":(literal,icase)"+filepath.ToSlash(relative))
	}
	return pathspecs
}

// noticed returns those of paths that a run in files could have seen. It lists outputDir by itself.
// Case is ignored, as some file systems do; a needless match only costs time.
func noticed(paths []string, files *workspace.Workspace, outputDir string) []string {
	set := func(paths []string) map[string]bool {
		folded := make(map[string]bool, len(paths))
		for _, path := range paths {
			folded[strings.ToLower(path)] = true
		}
		return folded
	}
	output, _ := files.Locate(outputDir) // the run has reported an error
	lookedPaths, listedPaths := files.Seen()
	looked, listed := set(lookedPaths), set(append(listedPaths, output))
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		// A staged file may be gone from the disk along with its directories, so go up to one that is there.
		for {
			parent := filepath.Dir(path)
			if looked[strings.ToLower(path)] || listed[strings.ToLower(parent)] {
				return false
			}
			if _, err := os.Lstat(parent); err == nil {
				return true
			}
			path = parent
		}
	})
}

// export writes what a commit would hold into dir, with the line ends that a checkout in CI gives it.
// In a large repository it leaves that until each directory is read.
func (i index) export(ctx context.Context, dir string) (*workspace.Sparse, error) {
	paths, submodules, err := i.committable(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range submodules { // each is taken as it is checked out
		if err := os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(i.root, name))); err != nil &&
			!errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	sparse, err := workspace.NewSparse(dir, paths, func(indexes []int) error {
		var names strings.Builder
		for _, n := range indexes {
			names.WriteString(paths[n] + "\x00")
		}
		_, err := i.gitOn(ctx, names.String(), "-c", "core.autocrlf=false", "-c", "core.eol=lf", "checkout-index",
			"--prefix="+filepath.ToSlash(dir)+"/", "-z", "--stdin")
		return err
	})
	return sparse, errors.Join(err, i.link(ctx, dir))
}

// committable is gitrepo.Committable for any index.
func (i index) committable(ctx context.Context) (files, submodules []string, _ error) {
	if files, submodules, ok := gitrepo.Committable(ctx, i.root); ok {
		return files, submodules, nil
	}
	entries, err := i.git(ctx, "ls-files", "-z", "-t", "--stage")
	if err != nil {
		return nil, nil, err
	}
	intended, err := i.intended(ctx, entries)
	for _, entry := range entries {
		switch description, name, _ := strings.Cut(entry, "\t"); {
		case strings.HasPrefix(description[2:], "160000 "):
			submodules = append(submodules, name)
		case description[0] != 'S' && !slices.Contains(intended, name): // S is outside a sparse checkout
			files = append(files, name)
		}
	}
	return files, submodules, err
}

// intended returns the entries that `git add -N` has left, which are empty and never committed.
func (i index) intended(ctx context.Context, entries []string) ([]string, error) {
	const most = 64
	args := []string{"diff-files", "-z", "--name-only", "--diff-filter=A", "--"}
	var empty []string
	for _, entry := range entries {
		// These start the hashes of no bytes, in SHA-1 and SHA-256.
		if description, name, _ := strings.Cut(entry, "\t"); strings.Contains(description, " e69de29b") ||
			strings.Contains(description, " 473a0f4c") {
			empty = append(empty, ":(literal)"+name)
		}
	}
	if len(empty) == 0 {
		return nil, nil
	} else if len(empty) > most {
		empty = nil
	}
	return i.git(ctx, append(args, empty...)...)
}

// link makes dir the top of a working tree of the same repository, with the same remotes.
func (i index) link(ctx context.Context, dir string) error {
	gitDir, err := i.git(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".git"), []byte("gitdir: "+gitDir[0]), 0o600)
}
