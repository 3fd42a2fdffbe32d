package output

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/workspace"
)

// Directory is the output directory of the working tree.
type Directory struct {
	Reader
	workspace *workspace.Workspace
}

// Open returns the output directory of a workspace, which need not exist.
func Open(w *workspace.Workspace, layout Layout, bodies *manifest.Bodies) *Directory {
	d := &Directory{workspace: w}
	d.Reader = Reader{layout, d.below, d.text, bodies}
	return d
}

// open returns nil if there is no such file.
func (d *Directory) open(name string) (*os.File, error) {
	abs, err := d.workspace.Locate(name)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(abs)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err == nil && !info.Mode().IsRegular():
		return nil, diag.Errorf(diag.Position{File: name}, "not a regular file").WithFix("move it away")
	}
	file, err := os.Open(abs)
	if err != nil {
		return nil, fileError("read", name, err)
	}
	return file, nil
}

func fileError(verb, name string, err error) error {
	for inner := err; inner != nil; inner = errors.Unwrap(inner) {
		err = inner // leaves out the machine's paths
	}
	return diag.Failf("cannot %s %s: %v", verb, name, err).
		WithFix("check the directory's permissions and the free space on its disk")
}

// text returns a file with LF line ends, or "" if there is none.
func (d *Directory) text(name string) (string, error) {
	abs, err := d.workspace.Locate(name)
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(abs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fileError("read", name, err)
	}
	text, err := workspace.Text(data)
	if found := formatOf(text); found > format {
		err = diag.Errorf(diag.Position{File: name, Line: 1}, "the file is in format %d, which is newer than this render-ci", found).
			WithFix("upgrade render-ci")
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}

// Status compares a file with what it should hold. foreign says that it is stale, and not one that render-ci wrote.
func (d *Directory) Status(file File) (status model.Status, foreign bool, err error) {
	onDisk, err := d.open(file.Name)
	if onDisk == nil {
		return model.Missing, false, err
	}
	defer onDisk.Close()
	if same, isPlain := file.compare(onDisk); same {
		return model.Current, false, nil
	} else if isPlain {
		return model.Stale, false, nil
	}
	text, err := d.text(file.Name)
	if same, _ := file.compare(strings.NewReader(text)); same {
		return model.Current, false, err
	}
	return model.Stale, !IsRendered(text), err
}

// compare reports whether a file has exactly the bytes that its objects give, without holding it in memory.
// isPlain says that it has the header, and that the difference is not one of line ends.
func (f File) compare(file io.Reader) (same, isPlain bool) {
	buffered := bufio.NewReaderSize(file, 128<<10)
	for piece := range Text(f.Objects) {
		for piece != "" {
			next, _ := buffered.Peek(min(len(piece), buffered.Size()))
			if len(next) == 0 || string(next) != piece[:len(next)] {
				return false, isPlain && len(next) > 0 && !slices.Contains(next, '\r')
			}
			count, _ := buffered.Discard(len(next))
			piece = piece[count:]
		}
		isPlain = true // the header is the first piece
	}
	_, err := buffered.Peek(1)
	return errors.Is(err, io.EOF), false
}

// list returns the regular files in a directory that a layout could have put there, down to a depth.
func (d *Directory) list(dir string, depth int) (names []string, _ error) {
	abs, err := d.workspace.Locate(dir)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(abs)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && (dir == d.Dir || !errors.Is(err, syscall.ENOTDIR)) {
		return nil, fileError("read", dir, err)
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.Type().IsRegular() && d.EnvironmentOf(name) != "" {
			names = append(names, name)
		} else if entry.IsDir() && depth > 1 && entry.Name()[0] != '.' {
			inner, err := d.list(name, depth-1)
			if names = append(names, inner...); err != nil {
				return nil, err
			}
		}
	}
	return names, nil
}

func (d *Directory) below(environment string) ([]string, error) {
	names, err := d.list(path.Join(d.Dir, environment), 2)
	if d.Layout.Layout == config.ByEnvironment { // the directory is not render-ci's, unless an earlier layout made it
		names = slices.DeleteFunc(names, func(name string) bool { return !d.Placed(name, d.start(name)) })
	}
	return names, err
}

// Surplus returns the files that render-ci wrote in an environment's directory, and that are not among its files now.
func (d *Directory) Surplus(environment string, files []File) ([]string, error) {
	wanted := make(map[string]bool, len(files))
	for _, file := range files {
		wanted[strings.ToLower(file.Name)] = true // the directory may keep the spelling of the environment's earlier name
	}
	names, err := d.below(environment)
	return slices.DeleteFunc(names, func(name string) bool { return wanted[strings.ToLower(name)] || !d.Wrote(name) }), err
}

// Orphans returns the files that render-ci wrote, among those for which isOrphan holds.
func (d *Directory) Orphans(isOrphan func(name string) bool) (orphans []string, _ error) {
	names, err := d.list(d.Dir, 3)
	for _, name := range names {
		if !isOrphan(name) || !d.Placed(name, d.start(name)) {
			continue
		}
		if _, err := d.text(name); err != nil { // it may be of a later format
			return nil, err
		}
		orphans = append(orphans, name)
	}
	return orphans, err
}

// BelongsTo reports whether a file is an environment's. Where the file system ignores case,
// that holds for a file that keeps the spelling of the environment's earlier name too.
func (d *Directory) BelongsTo(name, environment string) bool {
	for !d.IsFlat(name) {
		name = path.Dir(name)
	}
	return slices.ContainsFunc(append(d.flatNames(environment), path.Join(d.Dir, environment)), func(own string) bool {
		if own == name || !strings.EqualFold(own, name) {
			return own == name
		}
		asListed, listedErr := os.Stat(d.workspace.Abs(name))
		asNamed, namedErr := os.Stat(d.workspace.Abs(own))
		return listedErr == nil && namedErr == nil && os.SameFile(asListed, asNamed)
	})
}

// Wrote reports whether a file, wherever it is, starts as one that render-ci wrote.
func (d *Directory) Wrote(name string) bool { return IsRendered(d.start(name)) }

// start returns enough of a file to hold its header and the name of its first app, or "".
func (d *Directory) start(name string) string {
	file, _ := d.open(name)
	if file == nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 1024))
	return string(start)
}
