package gitrepo

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"render-ci/internal/workspace"
)

// Changed returns the paths, from the top, in which the working tree differs from a commit.
// Files that git does not track yet count, unless it ignores them.
func (r *Repo) Changed(ctx context.Context, commit string) ([]string, error) {
	changed, err := r.changedIn(ctx, commit, nil)
	if err != nil {
		return nil, err
	}
	untracked, err := r.untrackedIn(ctx, nil)
	return sorted(changed, untracked), err
}

func (r *Repo) changedIn(ctx context.Context, commit string, paths []string) ([]string, error) {
	return r.paths(ctx, append([]string{"diff", "--name-only", "--no-renames", "--no-ext-diff", "--no-relative",
		"--ignore-submodules=dirty", "-z", commit, "--"}, paths...)...)
}

func (r *Repo) untrackedIn(ctx context.Context, paths []string) ([]string, error) {
	return r.paths(ctx, append([]string{"ls-files", "-z", "--others", "--exclude-standard", "--"}, paths...)...)
}

func sorted(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// mostPaths is about where naming paths costs git as much as looking at every file. It tries each on all of the index.
const mostPaths = 100

// Interest goes by the base name of a file.
type Interest struct {
	// File says that an edit to the file matters, and Around that an edit to any file beside it or below does.
	File, Around func(base string) bool
}

// Changes is Changed without a look at every file of a large repository.
type Changes struct {
	// Paths lacks only the unstaged edits of regular files in which there was no interest.
	Paths []string

	repo   *Repo
	commit string
	index  *index
	// unseen marks the entries of the index that have not been looked at.
	unseen []bool
	// suspects may differ from the index, and strangers are not in it. Either may be a directory.
	suspects, strangers []string
}

// Changes lists the directories, which shows all that is new, gone or of another type. Then it asks git about what stands out.
func (r *Repo) Changes(ctx context.Context, commit string, interest Interest) (_ *Changes, err error) {
	c := &Changes{repo: r, commit: commit, index: r.readIndex(ctx)}
	if knowsIndexTimes && c.index != nil && workspace.IsLarge(len(c.index.paths)) {
		c.unseen = make([]bool, len(c.index.paths))
		err = c.scan(directory{end: len(c.unseen)}, interest, map[string]fs.FileMode{})
	}
	if c.IsComplete() || err != nil {
		paths, err := r.Changed(ctx, commit)
		return &Changes{Paths: paths}, err
	}
	staged, err := r.staged(ctx, c.index, commit)
	if err != nil {
		return &Changes{}, err
	}
	for path := range staged { // the working tree may have gone back to the commit
		if i, found := slices.BinarySearch(c.index.paths, path); found && c.unseen[i] {
			c.look(i)
		}
	}
	c.Paths = slices.Sorted(maps.Keys(staged))
	if _, err := c.askAboutSuspects(ctx); err != nil {
		return &Changes{}, err
	}
	if len(c.strangers) == 0 || c.IsComplete() {
		return c, nil
	} else if len(c.strangers) > mostPaths {
		c.strangers = nil
	}
	untracked, err := r.untrackedIn(ctx, c.strangers)
	c.Paths = sorted(c.Paths, untracked)
	return c, err
}

// Include looks at the files that have turned out to matter, by their paths, and reports whether that has added to Paths.
func (c *Changes) Include(ctx context.Context, matters func(path string) bool) (added bool, _ error) {
	for i, unseen := range c.unseen {
		if unseen && matters(c.index.paths[i]) {
			c.look(i)
		}
	}
	return c.askAboutSuspects(ctx)
}

// IsComplete reports whether Include can add nothing.
func (c *Changes) IsComplete() bool { return c.unseen == nil }

// askAboutSuspects replaces what Paths says of those with git's answer, and reports whether it has grown.
func (c *Changes) askAboutSuspects(ctx context.Context) (added bool, err error) {
	suspects, before := c.suspects, len(c.Paths)
	if c.suspects = nil; len(suspects) == 0 {
		return false, nil
	} else if len(suspects) > mostPaths {
		c.unseen = nil
		c.Paths, err = c.repo.Changed(ctx, c.commit)
		return len(c.Paths) > before, err
	}
	changed, err := c.repo.changedIn(ctx, c.commit, suspects)
	c.Paths = sorted(changed, slices.DeleteFunc(c.Paths, func(path string) bool {
		return slices.ContainsFunc(suspects, func(suspect string) bool { return strings.HasPrefix(path+"/", suspect+"/") })
	}))
	return len(c.Paths) > before, err
}

func (c *Changes) look(i int) {
	if c.unseen[i] = false; !c.index.isUntouched(i) {
		c.suspects = append(c.suspects, c.index.paths[i])
	}
}

// directory is the range of the index that has a prefix.
type directory struct {
	prefix    string
	from, end int
	allMatter bool
}

// scan compares a directory and those below it with the disk. types is room to work in.
func (c *Changes) scan(dir directory, interest Interest, types map[string]fs.FileMode) error {
	onDisk, err := os.ReadDir(filepath.Join(c.repo.root, dir.prefix))
	if err != nil {
		return err
	}
	clear(types)
	for _, entry := range onDisk {
		types[entry.Name()], dir.allMatter = entry.Type(), dir.allMatter || interest.Around(entry.Name())
	}
	var below []directory
	for i, next := dir.from, dir.from; i < dir.end; i = next {
		entry, first := c.index.entries[i], c.index.paths[i]
		base, _, isDir := strings.Cut(first[len(dir.prefix):], "/")
		path := first[:len(dir.prefix)+len(base)]
		for next++; isDir && next < dir.end && strings.HasPrefix(c.index.paths[next], first[:len(path)+1]); {
			next++
		}
		switch kind, exists := types[base]; {
		case isDir && kind.IsDir():
			below = append(below, directory{path + "/", i, next, dir.allMatter})
		case !exists && !slices.ContainsFunc(c.index.entries[i:next], func(e indexEntry) bool { return e.flags&skippedBit == 0 }):
			// It is outside a sparse checkout.
		case isDir || !exists || kind.IsDir():
			c.suspects = append(c.suspects, path)
			continue // what is in its place may be untracked
		case entry.flags&(assumedBit|intendedBit|skippedBit) != 0:
			c.suspects = append(c.suspects, path)
		case dir.allMatter || !kind.IsRegular() || entry.mode()&^0o111 != filemode.Regular || interest.File(base):
			c.look(i)
		default:
			c.unseen[i] = true
		}
		delete(types, base)
	}
	delete(types, ".git")
	for base := range types {
		c.strangers = append(c.strangers, dir.prefix+base)
	}
	for _, dir := range below {
		if err := c.scan(dir, interest, types); err != nil {
			return err
		}
	}
	return nil
}
