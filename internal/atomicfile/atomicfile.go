// Package atomicfile replaces files of the repository whole or not at all.
package atomicfile

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Pattern names the temporary files. It does not end in .yaml, so neither check nor a deployer takes a leftover for a manifest.
const Pattern = ".render-ci-*.tmp"

// Stage writes a file's new content to disk beside it, and returns the temporary name, to be
// renamed or removed. It may return a name along with an error.
func Stage(target string, write func(io.Writer) error) (string, error) {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(filepath.Dir(target), Pattern)
	if err != nil {
		return "", err
	}
	return file.Name(), cmp.Or(write(file), file.Chmod(0o644), file.Sync(), file.Close())
}

// Replace gives a file new content.
func Replace(target string, content io.Reader) error {
	temporary, err := Stage(target, func(file io.Writer) error {
		_, err := io.Copy(file, content)
		return err
	})
	defer os.Remove(temporary) // gone already, unless something failed
	if err != nil {
		return err
	}
	return os.Rename(temporary, target)
}

// Sweep removes what killed runs left in a directory. Anything younger than abandonedAfter may be a live run's.
func Sweep(dir, pattern string, abandonedAfter time.Duration) {
	entries, _ := os.ReadDir(dir) // litter that stays does no harm
	for _, entry := range entries {
		if ours, _ := filepath.Match(pattern, entry.Name()); ours {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
				_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
			}
		}
	}
}
