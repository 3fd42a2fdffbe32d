package gitrepo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"render-ci/internal/workspace"
)

// ExportSparse is Export for a reader that says what it needs. It returns nil if it has written all at once, as it does
// for a small commit, one with submodules, and in a partial clone, where one fetch is better than many.
func (r *Repo) ExportSparse(ctx context.Context, commit, dir string) (*workspace.Sparse, error) {
	paths, entryOf, err := r.listing(ctx, commit)
	if err != nil || !workspace.IsLarge(len(paths)) || !slices.IsSorted(paths) || slices.Contains(paths, ".gitmodules") ||
		r.isPartial(ctx) {
		return nil, r.Export(ctx, commit, dir)
	}
	marker := filepath.Join(dir, ".git")
	if err := os.MkdirAll(marker, 0o700); err != nil {
		return nil, err
	}
	// The index gets only what is written. The .gitattributes that apply to a file are there before it, or with it.
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(marker, "index"), "GIT_WORK_TREE=" + dir}
	return workspace.NewSparse(dir, paths, func(indexes []int) error {
		var added, names strings.Builder
		for _, i := range indexes {
			entry := entryOf(i)
			fmt.Fprintf(&added, "%o %s\t%s\x00", uint32(entry.Mode), entry.Hash, entry.Path)
			names.WriteString(paths[i] + "\x00")
		}
		_, err := r.runOn(ctx, strings.NewReader(added.String()), env, "update-index", "-z", "--index-info")
		if err == nil {
			_, err = r.runOn(ctx, strings.NewReader(names.String()), env, "checkout-index", "--force", "-z", "--stdin")
		}
		return r.explainUnread(err)
	})
}

// listing returns the paths of a commit, and a way to the entry of each. The index has most of them, and is quicker to read.
func (r *Repo) listing(ctx context.Context, commit string) (paths []string, entryOf func(int) TreeEntry, _ error) {
	index := r.readIndex(ctx)
	if index == nil || !workspace.IsLarge(len(index.paths)) {
		entries, err := r.Entries(ctx, commit)
		for _, entry := range entries {
			paths = append(paths, entry.Path)
		}
		return paths, func(i int) TreeEntry { return entries[i] }, err
	}
	earlier, err := r.staged(ctx, index, commit)
	paths = slices.Clone(index.paths)
	for path, entry := range earlier {
		if i, found := slices.BinarySearch(index.paths, path); !found {
			paths = append(paths, path)
		} else if entry.Mode == 0 {
			paths[i] = ""
		}
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	slices.Sort(paths)
	return paths, func(i int) TreeEntry {
		if entry, differs := earlier[paths[i]]; differs {
			return entry
		}
		at, _ := slices.BinarySearch(index.paths, paths[i])
		return index.treeEntry(at)
	}, err
}

func (r *Repo) isPartial(ctx context.Context) bool {
	_, err := r.git(ctx, "config", "--get-regexp", `^(remote\..*\.promisor|extensions\.partialclone)$`)
	return !isNo(err)
}
