// Command render-ci renders Kubernetes manifests through Helm and kustomize, and checks them.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"render-ci/internal/pipeline"
	"render-ci/internal/report"
	"render-ci/internal/source"
)

func main() {
	s := &session{stdout: os.Stdout, stderr: os.Stderr}
	pipeline.IsolateLibraries()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := s.execute(ctx, os.Args[1:])
	stop()
	source.WaitForTools()
	os.Exit(int(code))
}

// exitStatus ends a command that has said all it has to say.
type exitStatus report.Verdict

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// exitWith returns what a command returns for a verdict.
func exitWith(verdict report.Verdict) error {
	if verdict == report.Clean {
		return nil
	}
	return exitStatus(verdict)
}

// execute is the one place that maps errors to exit codes.
func (s *session) execute(ctx context.Context, args []string) report.Verdict {
	root := newRootCommand(s)
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	s.progress.clear()
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return report.Verdict(status)
	}
	problem := report.NewProblem("", "", err)
	switch {
	case ctx.Err() != nil:
		problem = report.Problem{Message: "interrupted; each file is whole, either old or new"}
	case !s.started:
		problem.Message = strings.Join(strings.Fields(problem.Message), " ")
		problem.Fix = cmp.Or(problem.Fix, "run `"+command.CommandPath()+" --help` for usage")
	}
	report.Problems(s.terminal(s.stderr), "error", []report.Problem{problem})
	return report.Broken
}
