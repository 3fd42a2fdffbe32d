package run

import (
	"bufio"
	"errors"
	"io"
	"os"
	"time"

	"render-ci/internal/atomicfile"
	"render-ci/internal/manifest"
)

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
		if temporaries[i], err = atomicfile.Stage(targets[i], file.write); err != nil {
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

func (f outputFile) write(file io.Writer) error {
	buffered := bufio.NewWriterSize(file, 256<<10)
	for piece := range manifest.Rendered(f.objects) {
		_, _ = buffered.WriteString(piece) // Flush reports it
	}
	return buffered.Flush()
}

// sweep removes what a killed run left in the output directory.
func (p *Project) sweep() {
	if dir, err := p.Workspace.Locate(p.Config.Output.Dir); err == nil {
		atomicfile.Sweep(dir, atomicfile.Pattern, time.Minute)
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
