package review

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"render-ci/internal/frontend"
	"render-ci/internal/manifest"
	"render-ci/internal/model"
	"render-ci/internal/once"
	"render-ci/internal/workspace"
)

// noteChanges sorts the changed files by what they can affect. If git cannot tell which they are, any may have changed.
func (r *reviewer) noteChanges(changed []string, err error) {
	project := r.base.head
	r.changed, r.mayMatter = map[string]bool{}, err != nil || len(changed) > 0
	if err != nil {
		r.certain = append(r.certain, model.Unreviewed{File: project.Workspace.FromRoot("."), Reason: model.GitFailed})
	}
	for _, path := range changed {
		name := project.Workspace.FromRoot(path)
		if name == project.Config.File || name == r.base.configName {
			r.configChanged = true
		} else if project.Sources.Owns(name) {
			r.pinsChanged = true
		} else if !project.Config.Ignores(name) {
			_, err := os.Lstat(project.Workspace.Abs(name))
			r.changed[name], r.hasDeletions = err == nil, r.hasDeletions || err != nil
			for dir := range parentsOf(name) {
				r.below[dir] = append(r.below[dir], name)
			}
		}
	}
}

// mattered returns a test of whether a path, from the top, is one that the run has looked at, or that a skipped app may name.
// Case is ignored, as some file systems do.
func (r *reviewer) mattered() func(string) bool {
	files := r.base.head.Workspace
	looked, named := map[string]bool{}, map[string]bool{}
	seen, _ := files.Seen()
	for _, abs := range seen {
		looked[strings.ToLower(path.Join(files.Prefix(), files.Name(abs)))] = true
	}
	for pattern := range r.skipped {
		if wild := strings.IndexAny(pattern, `*?[\`); wild >= 0 {
			pattern = path.Dir(pattern[:wild])
		}
		if strings.Trim(pattern, "./") == "" { // a * here matches ".." too
			return func(string) bool { return true }
		}
		named[path.Join(files.Prefix(), pattern)] = true
	}
	return func(name string) bool {
		for dir := name; len(named) > 0 && dir != ""; dir = dir[:max(0, strings.LastIndexByte(dir, '/'))] {
			if named[dir] {
				return true
			}
		}
		return looked[strings.ToLower(name)]
	}
}

// coverageOf says which changed files a comparison has shown the effect of, and which belong to apps that it skipped.
func (r *reviewer) coverageOf(c *comparison) model.Coverage {
	coverage, files := model.Coverage{Doubts: c.doubts}, r.base.head.Workspace.Reader()
	for _, definition := range c.headSurvey.Definitions {
		if definition.Skipped == "" && !c.head.Lacks(cmp.Or(definition.Deploys, definition.Name)) {
			coverage.Rendered = append(coverage.Rendered, definition.Label())
		}
	}
	// The base speaks only for the files that are gone.
	for i, survey := range []frontend.Survey{c.headSurvey, c.baseSurvey} {
		onBase := i > 0
		if onBase && !r.hasDeletions {
			break
		}
		read := withLinks(survey.Read, files)
		for name, rest := range survey.Rest {
			read[name] = read[name] || (onBase && rest == "") || (!onBase && rest == c.baseSurvey.Rest[name])
		}
		for name, isRead := range read {
			if exists, differs := r.changed[name]; isRead && differs && exists != onBase {
				coverage.Read = append(coverage.Read, name)
			}
		}
		for _, s := range r.skippedIn(survey, onBase) {
			for _, name := range r.mayCover(s.Pattern) {
				switch covers, surely := r.covers(s.Pattern, name); {
				case !covers || (onBase && r.changed[name]):
				case !r.changed[name] && s.Reason == model.AppFailed && len(c.head.Errors) == 0:
					coverage.Read = append(coverage.Read, name) // the branch mends that app
				case r.isDeployable(name, true):
					if coverage.Doubts = append(coverage.Doubts, model.Doubt{File: name, Reason: s.Reason}); surely && s.App != "" {
						coverage.Doubts = append(coverage.Doubts, model.Doubt{File: name, Reason: s.Reason, App: s.App})
					}
				}
			}
		}
	}
	return coverage
}

// mayCover returns at least the changed files that a pattern covers.
func (r *reviewer) mayCover(pattern string) []string {
	if pattern != "" && model.GlobFor(pattern) == pattern {
		return r.below[pattern]
	}
	names, _ := r.matches.Get(pattern, func() ([]string, error) {
		return slices.DeleteFunc(slices.Collect(maps.Keys(r.changed)), func(name string) bool {
			covers, _ := r.covers(pattern, name)
			return !covers
		}), nil
	})
	return names
}

// covers reports whether a file is at or below what a skipped app names, and whether that app surely reads it.
// A directory may also hold other apps, and a chart the values of other installations.
func (r *reviewer) covers(pattern, name string) (covers, surely bool) {
	for dir := range parentsOf(name) {
		if !model.Matches(pattern, dir) {
			continue
		}
		below := strings.TrimPrefix(name, dir+"/")
		if r.base.head.Workspace.Reader().Is(workspace.File, path.Join(dir, "Chart.yaml")) {
			return true, ownOfChart().MatchString(below)
		}
		return true, dir == name || !strings.Contains(below, "/")
	}
	return false, false
}

var ownOfChart = once.Regexp(`^((templates|crds|charts)/|(values\.yaml|Chart\.(yaml|lock))$)`)

// withLinks adds what a symlink leads to, and the directories above, as one may be a symlink or a submodule.
func withLinks(read map[string]bool, files *workspace.Reader) map[string]bool {
	all := map[string]bool{}
	for name := range read {
		_, resolved, _ := files.Stat(name) // a deleted file leads nowhere
		for _, spelling := range []string{name, cmp.Or(resolved, name)} {
			for dir := range parentsOf(spelling) {
				all[dir] = true
			}
		}
	}
	return all
}

// parentsOf yields a name, and then each directory above it.
func parentsOf(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(name) && name != "." && path.Base(name) != ".." {
			name = path.Dir(name)
		}
	}
}

// unread returns a doubt for each changed file that nothing has read yet, and that a deployer could.
func (r *reviewer) unread(ctx context.Context) (doubts []model.Doubt) {
	project := r.base.head
	for _, name := range slices.Sorted(maps.Keys(r.changed)) {
		wasOutputOf := ""
		if !r.changed[name] {
			wasOutputOf = r.base.wrote(ctx, name)
		}
		switch inPlace := project.Output.EnvironmentOf(name) != ""; {
		case r.lifted.Has(model.Doubt{File: name}), project.Output.IsCompared(name, project.Config),
			inPlace && project.Output.Wrote(name):
		case wasOutputOf != "":
			if project.Config.Environment(wasOutputOf) != nil && (!inPlace || !project.Config.Output.Commit) {
				doubts = append(doubts, model.Doubt{File: name, Reason: model.OutputGone})
			}
		case r.isDeployable(name, false):
			doubts = append(doubts, model.Doubt{File: name, Reason: model.NotInConfig})
		}
	}
	return doubts
}

// isDeployable looks at a file as it is and, if that may tell otherwise, as it was.
func (r *reviewer) isDeployable(name string, named bool) bool {
	if isDeployable(r.base.head.Workspace.Reader(), name, named) {
		return true
	}
	if r.changed[name] && !manifest.IsFileName(name) {
		return false
	}
	earlier, err := r.base.project()
	if err != nil {
		return !r.changed[name] && manifest.IsFileName(name)
	}
	return isDeployable(earlier.Workspace.Reader(), name, named)
}
