package gitrepo

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"render-ci/internal/once"
)

// index is git's index, read from its file. In a large repository, a listing by git or go-git costs several times as much.
type index struct {
	root, name string
	info       os.FileInfo
	hashSize   int
	entries    []indexEntry
	paths      []string
	// commits holds what staged has found out about each.
	commits once.Map[string, map[string]TreeEntry]
}

// lastIndex serves the several projects that one command opens on a checkout, for as long as its file stays the same.
var lastIndex atomic.Pointer[index]

// indexEntry has the record of a path, which is laid out as gitformat-index(5) says.
type indexEntry struct {
	record []byte
	flags  uint32
}

// The places of a record's fields. A time is its seconds, and then its nanoseconds.
const ctimeAt, mtimeAt, inodeAt, modeAt, sizeAt, hashAt = 0, 8, 20, 24, 36, 40

// The flags of an entry, with the extended ones in the upper half.
const stageBits, extendedBit, assumedBit, intendedBit, skippedBit = 0x3000, 0x4000, 0x8000, 0x2000 << 16, 0x4000 << 16

func (e indexEntry) field(at int) uint32     { return binary.BigEndian.Uint32(e.record[at:]) }
func (e indexEntry) time(at int) int64       { return int64(e.field(at))*1e9 + int64(e.field(at+4)) }
func (e indexEntry) mode() filemode.FileMode { return filemode.FileMode(e.field(modeAt)) }

func (x *index) treeEntry(i int) TreeEntry {
	return TreeEntry{x.entries[i].mode(), hex.EncodeToString(x.entries[i].record[hashAt:][:x.hashSize]), x.paths[i]}
}

// readIndex returns nil for an index that is better left to git: one that is missing, damaged, split, sparse or in conflict.
func (r *Repo) readIndex(ctx context.Context) *index {
	if x := lastIndex.Load(); x != nil && x.root == r.root {
		if info, err := os.Stat(x.name); err == nil && os.SameFile(info, x.info) && info.ModTime().Equal(x.info.ModTime()) {
			return x
		}
	}
	answer, err := r.git(ctx, "rev-parse", "--show-object-format", "--git-path", "index")
	format, name, _ := strings.Cut(answer, "\n")
	if !filepath.IsAbs(name) {
		name = filepath.Join(r.root, name)
	}
	info, missing := os.Stat(name) // first, so that the time is not that of a later index
	x := &index{root: r.root, name: name, info: info, hashSize: map[string]int{"sha1": 20, "sha256": 32}[format]}
	if err != nil || missing != nil || x.hashSize == 0 {
		return nil
	}
	if data, err := os.ReadFile(name); err != nil || !x.parse(data) {
		return nil
	}
	lastIndex.Store(x)
	return x
}

func (x *index) parse(data []byte) bool {
	const headerSize = 12
	if len(data) < headerSize+x.hashSize || string(data[:4]) != "DIRC" {
		return false
	}
	version, count := binary.BigEndian.Uint32(data[4:]), int(binary.BigEndian.Uint32(data[8:]))
	data = data[headerSize : len(data)-x.hashSize]
	flagsAt := hashAt + x.hashSize
	if version < 2 || version > 4 || count > len(data)/flagsAt {
		return false
	}
	x.entries, x.paths = make([]indexEntry, count), make([]string, count)
	var paths strings.Builder // one allocation for all
	paths.Grow(len(data) - count*flagsAt)
	previous := ""
	for i := range x.entries {
		at := flagsAt + 2
		if len(data) < at+2 {
			return false
		}
		flags := uint32(binary.BigEndian.Uint16(data[flagsAt:]))
		if flags&extendedBit != 0 {
			flags, at = flags|uint32(binary.BigEndian.Uint16(data[at:]))<<16, at+2
		}
		start := paths.Len()
		if version == 4 { // a path starts with the one before, less a number of bytes
			dropped := -1
			for more := true; more; at++ {
				if at >= len(data) || dropped >= len(previous) {
					return false
				}
				dropped, more = (dropped+1)<<7|int(data[at]&0x7f), data[at] >= 0x80
			}
			if dropped > len(previous) {
				return false
			}
			paths.WriteString(previous[:len(previous)-dropped])
		}
		length := slices.Index(data[at:], 0)
		end := at + length + 1
		if version < 4 {
			end = (end + 7) &^ 7
		}
		if length < 0 || end > len(data) || flags&stageBits != 0 {
			return false
		}
		paths.Write(data[at:][:length])
		path := paths.String()[start:]
		if path <= previous {
			return false
		}
		x.entries[i], x.paths[i], previous, data = indexEntry{data[:flagsAt], flags}, path, path, data[end:]
	}
	// An extension whose name starts with a capital can be ignored.
	for len(data) >= 8 && 'A' <= data[0] && data[0] <= 'Z' && int(binary.BigEndian.Uint32(data[4:])) <= len(data)-8 {
		data = data[8+binary.BigEndian.Uint32(data[4:]):]
	}
	return len(data) == 0
}

// staged returns, for each path in which the index differs from a commit, what the commit has. The mode is 0 if it has nothing.
func (r *Repo) staged(ctx context.Context, x *index, commit string) (map[string]TreeEntry, error) {
	return x.commits.Get(commit, func() (map[string]TreeEntry, error) {
		fields, err := r.paths(ctx, "diff-index", "--cached", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=dirty",
			"-z", commit, "--")
		earlier := map[string]TreeEntry{}
		for pair := range slices.Chunk(fields, 2) {
			if words := strings.Fields(pair[0][1:]); len(pair) == 2 && len(words) == 5 {
				mode, _ := filemode.New(words[0]) // git writes it in octal
				earlier[pair[1]] = TreeEntry{mode, words[2], pair[1]}
			}
		}
		return earlier, err
	})
}
