package source

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"render-ci/internal/diag"
)

// maxToolOutput bounds what a tool may print, since the limit on memory does not reach into another process.
const maxToolOutput = 256 << 20

// toolRuns is held for reading by each run of a tool.
var toolRuns sync.RWMutex

// WaitForTools returns when the runs of tools, whose contexts must have ended, have been cleared away.
// Their directories hold values, so the process must not exit before. No run starts afterwards.
func WaitForTools() { toolRuns.Lock() }

// ToolError is a tool's own account of its failure. It may quote any of the tool's input.
type ToolError struct{ Stderr string }

func (e *ToolError) Error() string { return "it exited with an error" }

// RunTool runs helm or kustomize in a new directory, which prepare fills and which is also its home.
// It inherits nothing: no token, kubeconfig, plugin, time zone or PATH. It returns what the tool printed.
func RunTool(ctx context.Context, program string, prepare func(dir string) (args []string, err error)) (string, error) {
	toolRuns.RLock()
	defer toolRuns.RUnlock()
	dir, err := os.MkdirTemp("", "render-ci-")
	if err == nil {
		defer os.RemoveAll(dir)
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", fail("cannot make a temporary directory: %v", diag.Pathless(err)).WithFix("set TMPDIR to a writable directory")
	}
	args, err := prepare(dir)
	if err != nil {
		return "", err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout, stderr := &bounded{stop: stop}, &bounded{stop: stop}
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.WaitDelay, command.Stdout, command.Stderr = dir, time.Second, stdout, stderr
	command.Env = append(inherit("SYSTEMROOT"), "TZ=UTC")
	for _, name := range []string{"HOME", "USERPROFILE", "APPDATA", "TMPDIR", "TEMP", "TMP"} {
		command.Env = append(command.Env, name+"="+dir)
	}
	err = command.Run()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = &ToolError{cmp.Or(stderr.text.String(), exit.String())}
	}
	return stdout.text.String(), cmp.Or(context.Cause(ctx), err)
}

// bounded collects a tool's output, and stops the tool when there is too much.
type bounded struct {
	text strings.Builder
	stop func(error)
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxToolOutput {
		err := fail("the pinned tool printed more than the limit of %d MiB", maxToolOutput>>20).WithFix("split the app")
		b.stop(err)
		return 0, err
	}
	return b.text.Write(data)
}
