package workspace

import (
	"crypto/sha256"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"render-ci/internal/diag"
)

// MaxFileSize is the limit on one input file.
const MaxFileSize = 64 << 20

// Question is a way of looking at a name.
type Question uint8

// The questions that a Reader asks.
const (
	AskKind Question = iota
	AskContent
	AskListing
)

// Input is one look at the workspace.
type Input struct {
	Question Question
	Name     string
}

// Inputs maps each look to a digest of what it showed.
type Inputs map[Input]string

// Reader reads a workspace and records what it saw, absent files included. It is safe for concurrent use.
type Reader struct {
	*Workspace
	edits map[string][]byte

	mutex  *sync.Mutex
	inputs Inputs
}

// Reader returns a reader with an empty record.
func (w *Workspace) Reader() *Reader {
	return &Reader{Workspace: w, mutex: &sync.Mutex{}, inputs: Inputs{}}
}

// WithEdits returns a reader that shares r's record, and sees other content in some existing files.
func (r *Reader) WithEdits(edits map[string][]byte) *Reader {
	edited := *r
	edited.edits = make(map[string][]byte, len(r.edits)+len(edits))
	maps.Copy(edited.edits, r.edits)
	maps.Copy(edited.edits, edits)
	return &edited
}

// Edits reports whether r sees other content for any of inputs than the workspace has.
// An edit may name a file inside an archive, as if that were a directory.
func (r *Reader) Edits(inputs Inputs) bool {
	for name := range r.edits {
		for ; name != path.Dir(name); name = path.Dir(name) {
			if _, read := inputs[Input{AskContent, name}]; read {
				return true
			}
		}
	}
	return false
}

// Edited returns the other content that r sees for a name, if it does.
func (r *Reader) Edited(name string) (data []byte, edited bool) {
	data, edited = r.edits[name]
	return data, edited
}

// Inputs returns the record.
func (r *Reader) Inputs() Inputs {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return maps.Clone(r.inputs)
}

// Record adds what another reader saw, for work that is done once and shared.
func (r *Reader) Record(inputs Inputs) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	maps.Copy(r.inputs, inputs)
}

func (r *Reader) note(question Question, name string) {
	input := Input{question, name}
	r.Record(Inputs{input: r.answer(input)})
}

// Answers returns what some looks show now.
func (w *Workspace) Answers(looks []Input) Inputs {
	inputs := make(Inputs, len(looks))
	for _, look := range looks {
		inputs[look] = w.answer(look)
	}
	return inputs
}

func (w *Workspace) answer(input Input) string {
	var answer string
	var err error
	switch input.Question {
	case AskKind:
		var found place
		found, err = w.locate(input.Name)
		answer = string('0'+rune(found.kind)) + found.name
	case AskContent:
		var file content
		file, err = w.read(input.Name)
		answer = file.digest
	case AskListing:
		var dir directory
		dir, err = w.list(input.Name)
		answer = dir.digest
	}
	if err != nil {
		return failed + err.Error()
	}
	return answer
}

const failed = "error: "

// FailedInDownload reports whether a look at a downloaded file went wrong.
func (inputs Inputs) FailedInDownload() bool {
	for input, answer := range inputs {
		if IsRemote(input.Name) && strings.HasPrefix(answer, failed) {
			return true
		}
	}
	return false
}

// Files returns the names of the files whose content was read, sorted.
func (inputs Inputs) Files() []string {
	var names []string
	for input := range inputs {
		if input.Question == AskContent {
			names = append(names, input.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Stat returns what a name leads to, and its name once symlinks are followed.
func (r *Reader) Stat(name string) (kind Kind, resolved string, err error) {
	r.note(AskKind, name)
	found, err := r.locate(name)
	return found.kind, found.name, err
}

// Is reports whether a name leads, inside the repository, to a thing of the given kind.
func (r *Reader) Is(kind Kind, name string) bool {
	found, _, err := r.Stat(name)
	return err == nil && found == kind
}

type content struct {
	data   []byte
	digest string
}

func (w *Workspace) read(name string) (content, error) {
	return w.contents.Get(name, func() (content, error) {
		found, err := w.locate(name)
		switch {
		case err != nil:
			return content{}, err
		case found.kind == Absent:
			return content{}, w.NotFound(name)
		case found.kind != File:
			return content{}, diag.Failf("%s is not a regular file", name).WithFix("name a file")
		case found.size > MaxFileSize:
			return content{}, diag.Failf("%s is larger than the limit of %d MiB", name, MaxFileSize>>20).WithFix("split it")
		}
		data, err := os.ReadFile(found.abs)
		if err != nil {
			return content{}, readError(name, err)
		}
		sum := sha256.Sum256(data)
		return content{data, string(sum[:])}, nil
	})
}

// NotFound is the error for a name that leads nowhere, with the name that may have been meant.
func (w *Workspace) NotFound(name string) *diag.Error {
	fix := "create it or correct the path"
	if strings.Contains(name, `\`) {
		fix = `write the path with /, as only Windows takes \`
	} else if meant := w.meantBy(name); meant != "" && meant != name {
		fix = "did you mean " + meant + "? Otherwise create it"
	}
	return diag.Failf("%s not found", name).WithFix("%s", fix)
}

// meantBy returns the name that exists if the slips in an absent name's parts are corrected, or "".
func (w *Workspace) meantBy(name string) string {
	if found, err := w.locate(name); err != nil || name == path.Dir(name) {
		return ""
	} else if found.kind != Absent {
		return name
	}
	dir := path.Dir(name)
	if dir != "." {
		if dir = w.meantBy(dir); dir == "" {
			return ""
		}
	}
	listing, _ := w.list(dir) // what cannot be listed suggests nothing
	if base := diag.Misspelt(path.Base(name), listing.names); base != "" {
		return path.Join(dir, base)
	}
	return ""
}

// ReadFile returns a file's bytes, which are shared and must not be changed.
// Its errors have no position: give them that of the reference, with diag.Locate.
func (r *Reader) ReadFile(name string) ([]byte, error) {
	r.note(AskContent, name)
	if data, edited := r.edits[name]; edited {
		return data, nil
	}
	file, err := r.read(name)
	return file.data, err
}

// ReadText returns a file as text, going by its byte order mark if it has one.
func (r *Reader) ReadText(name string) (string, error) {
	data, err := r.ReadFile(name)
	if err != nil {
		return "", err
	}
	return Text(data)
}

// Text decodes a file's bytes, going by their byte order mark if they have one.
func Text(data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	return text, err
}

type directory struct {
	names  []string
	digest string
}

func (w *Workspace) list(name string) (directory, error) {
	return w.listings.Get(name, func() (directory, error) {
		found, err := w.locate(name)
		if err != nil {
			return directory{}, err
		}
		if found.kind == Absent {
			return directory{}, w.NotFound(name)
		}
		if err := w.Sparse.fill(found, false); err != nil {
			return directory{}, err
		}
		entries, err := os.ReadDir(found.abs)
		if err != nil {
			return directory{}, readError(name, err)
		}
		var names []string
		for _, entry := range entries {
			if entry.Name() != ".git" {
				names = append(names, entry.Name())
			}
		}
		sum := sha256.Sum256([]byte(strings.Join(names, "/")))
		return directory{names, string(sum[:])}, nil
	})
}

// ReadDir returns the sorted base names of a directory's entries, apart from .git.
func (r *Reader) ReadDir(name string) ([]string, error) {
	r.note(AskListing, name)
	dir, err := r.list(name)
	return dir.names, err
}

// Walk calls visit for everything below dir, in lexical order, following symlinks.
// It enters a directory only if visit returns true. skip, if not nil, passes over an entry
// before it is looked at, so that it may be a broken or escaping symlink.
func (r *Reader) Walk(dir string, skip func(name string) bool, visit func(name string, kind Kind) (bool, error)) error {
	return r.walk(dir, nil, skip, visit)
}

func (r *Reader) walk(dir string, ancestors []string, skip func(string) bool, visit func(string, Kind) (bool, error)) error {
	_, resolved, err := r.Stat(dir)
	if err != nil {
		return err
	}
	if slices.Contains(ancestors, resolved) {
		return diag.Failf("%s is a symlink to a directory that contains it", dir).WithFix("remove the loop")
	}
	entries, err := r.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry)
		if skip != nil && skip(name) {
			continue
		}
		kind, _, err := r.Stat(name)
		if err != nil {
			return err
		}
		enter, err := visit(name, kind)
		if err == nil && enter && kind == Directory {
			err = r.walk(name, append(ancestors, resolved), skip, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Glob returns the sorted names of the files that match a pattern, in which ** crosses directories.
// The name of an existing file matches itself, whatever characters it has.
func (r *Reader) Glob(pattern string) ([]string, error) {
	if kind, _, err := r.Stat(pattern); kind == File {
		return []string{pattern}, nil
	} else if !strings.ContainsAny(pattern, "*?[{") {
		return nil, err
	}
	if !doublestar.ValidatePattern(pattern) {
		return nil, diag.Failf("%q is not a valid pattern", pattern).WithFix("close its brackets and braces")
	}
	base, rest := doublestar.SplitPattern(pattern)
	if kind, _, err := r.Stat(base); kind != Directory {
		return nil, err
	}
	below := func(name string) string { return strings.TrimPrefix(name, base+"/") }
	mayLeadToMatch := func(name string) bool {
		return strings.Contains(rest, "**") || strings.Count(below(name), "/") < strings.Count(rest, "/")
	}
	matches := func(name string) bool { return doublestar.MatchUnvalidated(rest, below(name)) }
	var names []string
	err := r.Walk(base,
		func(name string) bool { return !matches(name) && (!mayLeadToMatch(name) || !r.Is(Directory, name)) },
		func(name string, kind Kind) (bool, error) {
			if kind != Directory {
				names = append(names, name)
			}
			return mayLeadToMatch(name), nil
		})
	slices.Sort(names)
	return names, err
}
