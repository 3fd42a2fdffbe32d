package gitrepo

import (
	"cmp"
	"context"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Tracked returns the paths, from the top, that are in the index of the working tree at root. Without git there are none.
// They are shared, and must not be changed.
func Tracked(ctx context.Context, root string) []string {
	if _, err := os.Lstat(filepath.Join(root, ".git")); err != nil {
		return nil
	}
	r := &Repo{root: root}
	if index := r.readIndex(ctx); index != nil {
		return index.paths
	}
	paths, _ := r.paths(ctx, "ls-files", "-z")
	return paths
}

// Committable returns the files and the submodules that a commit would hold, and that are inside a sparse checkout.
// It is a short cut, and says no unless a hook's variables lead to the usual index, and that has no conflict.
func Committable(ctx context.Context, root string) (files, submodules []string, ok bool) {
	index := (&Repo{root: root}).readIndex(ctx)
	if index == nil || !index.isTheHooks() {
		return nil, nil, false
	}
	files = make([]string, 0, len(index.paths))
	for i, entry := range index.entries {
		if entry.mode() == filemode.Submodule {
			submodules = append(submodules, index.paths[i])
		} else if entry.flags&(intendedBit|skippedBit) == 0 {
			files = append(files, index.paths[i])
		}
	}
	return files, submodules, true
}

func (x *index) isTheHooks() bool {
	name := os.Getenv("GIT_INDEX_FILE")
	if name == "" {
		return os.Getenv("GIT_DIR") == ""
	}
	return name == x.name || filepath.Join(x.root, name) == x.name
}

func (r *Repo) paths(ctx context.Context, args ...string) ([]string, error) {
	output, err := r.run(ctx, []string{"GIT_OPTIONAL_LOCKS=0"}, args...)
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == 0 }), err
}

// Versions yields what a file held in its last commits, the newest first, as far as the clone at root has them.
func Versions(ctx context.Context, root, name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		r := &Repo{root: root, offline: true}
		commits, _ := r.git(ctx, "log", "--max-count=30", "--format=%H", "--", name)
		for commit := range strings.FieldsSeq(commits) {
			if text, err := r.git(ctx, "cat-file", "blob", commit+":"+name); err == nil && !yield(text) {
				return
			}
		}
	}
}

// FilesHolding returns, for each of some texts of one line, the paths of the files that have it in the index of the working
// tree at root. The texts may be secrets, so git reads them from its input. Without git there are none.
func FilesHolding(ctx context.Context, root string, texts []string) map[string][]string {
	holders := map[string][]string{}
	r, err := Open(root, true)
	if err != nil || len(texts) == 0 {
		return holders
	}
	output, _ := r.runOn(ctx, strings.NewReader(strings.Join(texts, "\n")), nil, // it exits 1 if it finds none
		"grep", "--cached", "--fixed-strings", "-I", "-z", "--no-line-number", "--no-column", "--no-color", "-f", "-")
	lines := map[string]*strings.Builder{}
	for match := range strings.Lines(string(output)) {
		name, line, _ := strings.Cut(match, "\x00")
		lines[name] = cmp.Or(lines[name], &strings.Builder{})
		lines[name].WriteString(line)
	}
	for name, matching := range lines {
		for _, text := range texts {
			if strings.Contains(matching.String(), text) {
				holders[text] = append(holders[text], name)
			}
		}
	}
	return holders
}
