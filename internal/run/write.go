package run

import (
	"bufio"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"time"

	"render-ci/internal/manifest"
)

// temporaryPattern does not end in .yaml, so neither check nor a deployer takes a leftover for a manifest.
const temporaryPattern = ".render-ci-*.tmp"

// writeFiles replaces files whole or not at all. All are on disk before the first takes its name,
// so a full disk cannot leave an environment half new.
func (p *Project) writeFiles(files []outputFile) error {
	targets, temporaries := make([]string, len(files)), make([]string, len(files))
	defer func() {
		for _, temporary := range temporaries {
			_ = os.Remove(temporary) // gone already, unless something failed
		}
	}()
	for i, file := range files {
		var err error
		if targets[i], err = p.Workspace.Locate(file.name); err != nil {
			return err
		}
		if temporaries[i], err = writeTemporary(filepath.Dir(targets[i]), file.objects); err != nil {
			return fileError("write", file.name, err)
		}
	}
	for i, file := range files {
		if err := os.Rename(temporaries[i], targets[i]); err != nil {
			return fileError("write", file.name, err)
		}
	}
	return nil
}

func writeTemporary(dir string, objects []*manifest.Object) (string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, temporaryPattern)
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriterSize(file, 256<<10)
	for piece := range manifest.Rendered(objects) {
		_, _ = buffered.WriteString(piece) // Flush reports it
	}
	return file.Name(), cmp.Or(buffered.Flush(), file.Chmod(0o644), file.Sync(), file.Close())
}

// sweep removes what a killed run left in the output directory. A recent file may be a live run's.
func (p *Project) sweep() {
	const abandonedAfter = time.Minute
	dir, err := p.Workspace.Locate(p.Config.Output.Dir)
	if err != nil {
		return
	}
	entries, _ := os.ReadDir(dir) // no directory, no leftovers
	for _, entry := range entries {
		if ours, _ := filepath.Match(temporaryPattern, entry.Name()); ours {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
				_ = os.Remove(filepath.Join(dir, entry.Name()))
			}
		}
	}
}

func (p *Project) removeOrphan(name string) error {
	abs, err := p.Workspace.Locate(name)
	if err != nil {
		return err
	}
	if err := os.Remove(abs); err != nil && !errors.Is(err, os.ErrNotExist) {
		return fileError("remove", name, err)
	}
	return nil
}
