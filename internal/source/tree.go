package source

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"render-ci/internal/diag"
)

// The limits on one git tree, with its submodules.
const (
	maxTreeSize  = 1 << 30
	maxTreeFiles = 200_000
)

// treeDigest sums a tree's entries in git's order: for each, its type, name, size, and then its
// content or link target. Unlike the digest of an archive, it does not depend on how that was packed.
// The lock holds it so that a vendored tree can be checked without git.
type treeDigest struct {
	hash.Hash
	size, files int64
}

func newTreeDigest() *treeDigest { return &treeDigest{Hash: sha256.New()} }

// begin starts an entry. The content of a file is to be written next.
func (d *treeDigest) begin(header *tar.Header) error {
	d.files++
	if d.size += header.Size; header.Size > maxTreeSize || d.size > maxTreeSize || d.files > maxTreeFiles {
		return fail("the git repository is past the limit of %d MiB or %d files", maxTreeSize>>20, maxTreeFiles).WithFix("copy the part that you need into this repository")
	}
	_, err := fmt.Fprintf(d, "%c %s\x00%d\x00%s", header.Typeflag, header.Name, header.Size+int64(len(header.Linkname)), header.Linkname)
	return err
}

func (d *treeDigest) String() string { return hex.EncodeToString(d.Sum(nil)) }

// readTree checks the archive of a git tree against a digest, and then unpacks it if root is not nil.
func readTree(archive, digest string, root *os.Root) error {
	sum := newTreeDigest()
	err := eachInArchive(archive, func(header *tar.Header, content io.Reader) error {
		if err := sum.begin(header); err != nil {
			return err
		}
		_, err := io.Copy(sum, content)
		return err
	})
	if err != nil || sum.String() != digest {
		return errDamaged
	}
	if root == nil {
		return nil
	}
	return eachInArchive(archive, func(header *tar.Header, content io.Reader) error {
		err := root.MkdirAll(path.Dir(header.Name), 0o700)
		switch {
		case err != nil:
		case header.Typeflag == tar.TypeSymlink: // the workspace refuses to follow one out of the tree
			err = root.Symlink(header.Linkname, header.Name)
		default:
			err = writeStamped(root, header.Name, 0o400, content)
		}
		if err != nil {
			return fail("cannot unpack %q of a git repository: %v", header.Name, diag.Pathless(err)).
				WithFix("check the cache's free space, and that this system allows the name; on Windows, symlinks need Developer Mode")
		}
		return nil
	})
}

func eachInArchive(archive string, visit func(*tar.Header, io.Reader) error) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(header, entries)
		}
		if err != nil {
			return err
		}
	}
}

// writeStamped gives a new file a time long past, so that any later write changes its stamp.
func writeStamped(root *os.Root, name string, mode fs.FileMode, content io.Reader) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode|0o200)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	past := time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)
	return cmp.Or(err, file.Close(), root.Chtimes(name, past, past))
}

// stamp sums the names, sizes and times below dir, which is how git too sees that files are unchanged.
func stamp(dir string) (string, error) {
	return copyDigest(io.Discard, func(sum io.Writer) error {
		return filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			var state string
			if entry.Type().IsRegular() {
				info, err := entry.Info()
				if err != nil {
					return err
				}
				state = fmt.Sprint(info.Size(), info.ModTime().Unix(), info.Mode()&0o100)
			} else if !entry.IsDir() {
				state, err = os.Readlink(name)
			}
			_, _ = fmt.Fprintf(sum, "%v %s\x00%s\x00", entry.Type(), name[len(dir):], state) // a hash takes all
			return err
		})
	})
}
