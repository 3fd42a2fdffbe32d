package source

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"render-ci/internal/cache"
	"render-ci/internal/diag"
)

func toolVariable(name string) string { return "RENDER_CI_" + strings.ToUpper(name) }

func executableName(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}

// resolveTool finds that very version: named by the tool's variable, on PATH, or as released.
func (r *Resolver) resolveTool(ctx context.Context, tool subject) (Resolved, error) {
	project, known := toolProjects[tool.Name]
	version, err := semver.StrictNewVersion(tool.Requested)
	if !known || err != nil || version.LessThan(semver.MustParse(project.oldest)) {
		return Resolved{}, fail("%s is not a version that render-ci can run", tool).WithFix("pin %s or a later one", project.oldest)
	}
	// Its pins stay in the lock even where it is installed, so that every machine wants the same lock.
	if err := r.use(r.lockedReleases(tool)...); err != nil {
		return Resolved{}, err
	}
	r.mutex.Lock()
	r.usedTools = append(r.usedTools, tool)
	r.mutex.Unlock()

	var passedOver []string
	variable := toolVariable(tool.Name)
	named := slices.DeleteFunc(filepath.SplitList(os.Getenv(variable)), func(name string) bool { return name == "" })
	for i, candidate := range append(named, tool.Name) {
		isNamed := i < len(named)
		program, reported, err := identify(ctx, candidate, project.versionArgs)
		switch {
		case err != nil && isNamed:
			return Resolved{}, fail("%s names %s, which cannot be run: %v", variable, candidate, err).
				WithFix("give it the absolute path of %s itself; a version manager's shim does not work without its environment", tool.Name)
		case err != nil:
		case isBuildOf(reported, version, isNamed):
			return Resolved{Path: program, Version: tool.Requested, Label: fmt.Sprintf("%s-%s@%.12s", tool.Name, version, cache.Digest([]byte(reported)))}, nil
		case isNamed:
			passedOver = append(passedOver, fmt.Sprintf("%s names version %s", variable, reportedVersion.FindString(reported)))
		default:
			passedOver = append(passedOver, fmt.Sprintf("the %s on PATH is %s", tool.Name, cmp.Or(reportedVersion.FindString(reported), "of no known version")))
		}
	}
	resolved, err := r.releasedTool(ctx, tool)
	if err != nil {
		cause := diag.Locate(err, diag.Position{})
		return resolved, fail("%s", strings.Join(append([]string{cause.Message}, passedOver...), "; ")).
			WithFix("%s; or install %s and name it in %s, or set %s_MIRROR", cause.Fix, tool, variable, variable)
	}
	return resolved, nil
}

// identify returns a program's absolute path, and what it says its version is.
func identify(ctx context.Context, name string, versionArgs []string) (program, reported string, err error) {
	if program, err = exec.LookPath(name); err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return "", "", err
	}
	reported, err = RunTool(ctx, program, func(string) ([]string, error) { return versionArgs, nil })
	return program, reported, err
}

var reportedVersion = regexp.MustCompile(`\d+\.\d+(\.\d+(-[\w.-]+)?)?`)

// isBuildOf takes a build that reports no patch number only on the user's word.
func isBuildOf(reported string, version *semver.Version, vouchedFor bool) bool {
	number := reportedVersion.FindString(reported)
	return number == version.String() || (vouchedFor && number == fmt.Sprintf("%d.%d", version.Major(), version.Minor()))
}

func (r *Resolver) toolsInUse() []subject {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.SortedFunc(slices.Values(r.usedTools), func(a, b subject) int { return strings.Compare(a.Name, b.Name) })
}

// PinTools adds checksums for the tools that the run found installed, for the machines that will
// download them. This one can do without, so failures are warnings.
func (r *Resolver) PinTools(ctx context.Context) (warnings []*diag.Error) {
	for _, tool := range r.toolsInUse() {
		if slices.ContainsFunc(r.usedPins().sorted(), func(p pin) bool { return p.Kind == Tool && p.Name == tool.Name }) {
			continue
		}
		if _, err := r.pinReleases(ctx, tool); err != nil {
			warnings = append(warnings, diag.Errorf(diag.Position{File: r.lockFile}, "no checksums for %s: %s", tool, diag.Locate(err, diag.Position{}).Message).
				WithFix("if other machines download it, run `render-ci lock` where its releases or %s_MIRROR can be reached", toolVariable(tool.Name)))
		}
	}
	return warnings
}
