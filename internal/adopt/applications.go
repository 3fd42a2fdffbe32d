package adopt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"render-ci/internal/config"
	"render-ci/internal/manifest"
	"render-ci/internal/run"
	"render-ci/internal/workspace"
)

// root is a place that Applications come from: a plain file, or a chart or overlay that makes them.
type root struct {
	deployment
	isFile       bool
	applications []manifest.Value
	// apps are what the Applications come to, and uses the names of the files and directories that those take.
	apps []config.App
	uses []string
}

// applicationRoots returns every place that Applications come from, those that another deploys included.
func (s *survey) applicationRoots(ctx context.Context, options run.Options, found []deployment) ([]*root, error) {
	var roots []*root
	var carried []string
	for _, app := range found {
		candidate := &root{deployment: app}
		isMaker := app.spec.Helm != nil && slices.ContainsFunc(s.charts, func(c *chart) bool { return c.dir == app.spec.Helm.Chart && c.makesApplications })
		if app.spec.Kustomize != nil {
			reach := s.reach(s.kustomizationAt(app.spec.Kustomize.Path))
			for _, file := range s.manifests {
				if slices.Contains(reach, file.name) {
					candidate.applications, carried = append(candidate.applications, file.applications...), append(carried, file.name)
				}
			}
		}
		if !isMaker && len(candidate.applications) == 0 {
			continue
		}
		trial := newDraft()
		trial.add(defaultEnvironment, app)
		project, err := trial.open(options)
		if err != nil {
			return nil, err
		}
		if rendered := project.Render(ctx, project.Config.Environments[0]); len(rendered.Errors) == 0 {
			candidate.applications = nil
			for _, object := range rendered.Objects {
				candidate.applications = append(candidate.applications, applicationsAmong([]manifest.Value{object.Head()})...)
			}
		}
		if len(candidate.applications) > 0 {
			roots = append(roots, candidate)
		}
	}
	for _, file := range s.manifests {
		isPatch := slices.ContainsFunc(s.kustomizations, func(k *kustomization) bool { return slices.Contains(k.mentions, file.name) })
		if len(file.applications) > 0 && !isPatch && !slices.Contains(carried, file.name) {
			roots = append(roots, &root{deployment: deployment{environment: placeOf(file.name).environment, home: file.name}, isFile: true, applications: file.applications})
		}
	}
	return roots, ctx.Err()
}

// ownURLs returns the repository URLs of which most paths exist here. Naming them makes forks and mirrors render alike.
func (s *survey) ownURLs(roots []*root) []string {
	votes := map[string]int{}
	vote := func(url string, pattern manifest.Value) {
		fixed := pattern.Text()
		if variable := strings.IndexAny(fixed, "*{?["); variable >= 0 {
			fixed = path.Dir(fixed[:variable] + "x")
		}
		switch fixed = path.Clean(fixed); {
		case fixed == "." || strings.ContainsAny(url, "{$") || strings.Contains(url, "://") && strings.Contains(url, "@") && strings.HasPrefix(url, "http"):
		case s.files.Is(workspace.Absent, s.files.FromRoot(fixed)):
			votes[url]--
		default:
			votes[url]++
		}
	}
	for _, root := range roots {
		for _, application := range root.applications {
			application.Walk(func(_ manifest.Path, source manifest.Value) bool {
				if url := source.Get("repoURL").Text(); url != "" {
					vote(url, source.Get("path"))
					for _, key := range []string{"directories", "files"} {
						for _, entry := range source.Get(key).Items() {
							vote(url, entry.Get("path"))
						}
					}
					voteForValues(url, source.Get("ref").Text(), application, vote)
				}
				return true
			})
		}
	}
	maps.DeleteFunc(votes, func(_ string, balance int) bool { return balance <= 0 })
	return slices.Sorted(maps.Keys(votes))
}

// voteForValues counts the files that an Application takes from a source with a ref.
func voteForValues(url, ref string, application manifest.Value, vote func(string, manifest.Value)) {
	application.Walk(func(_ manifest.Path, value manifest.Value) bool {
		if name, ok := strings.CutPrefix(value.Text(), "$"+ref+"/"); ok && ref != "" {
			vote(url, manifest.String(name))
		}
		return ref != ""
	})
}

func (d *Draft) addRoot(environment string, root *root) *argoCDSpec {
	spec := d.environment(environment)
	spec.ArgoCD = cmp.Or(spec.ArgoCD, &argoCDSpec{})
	if root.isFile {
		spec.ArgoCD.Applications = append(spec.ArgoCD.Applications, root.home)
	} else {
		spec.ArgoCD.FromApps = append(spec.ArgoCD.FromApps, d.add(environment, root.deployment))
	}
	return spec.ArgoCD
}

// follow finds out what each root deploys, by trying it as an environment of its own.
func follow(ctx context.Context, options run.Options, repoURLs []string, roots []*root) error {
	trial := newDraft()
	trial.repoURLs = repoURLs
	for i, root := range roots {
		trial.addRoot(fmt.Sprintf("root%06d", i), root)
	}
	project, err := trial.open(options)
	if err != nil {
		return err
	}
	for i, root := range roots {
		// What cannot be followed is for render to report, with the network at hand.
		discovered := project.Discover(ctx, project.Config.Environments[i])
		root.apps = slices.DeleteFunc(discovered.Apps, func(app config.App) bool { return !app.ArgoCD })
		for _, app := range root.apps {
			root.uses = append(root.uses, pathsOf(app)...)
		}
		for _, problem := range discovered.Errors {
			if problem.App != "" && !slices.ContainsFunc(root.apps, func(app config.App) bool { return app.Name == problem.App }) && problem.App != root.app {
				root.apps = append(root.apps, config.App{Name: problem.App})
			}
		}
	}
	return ctx.Err()
}

func pathsOf(app config.App) (names []string) {
	for _, source := range app.Sources {
		if source.Helm != nil && source.Helm.Repo.Value == "" {
			names = append(names, source.Helm.Chart.Value)
		}
		if source.Kustomize != nil {
			names = append(names, source.Kustomize.Path.Value)
		}
		for _, file := range source.Manifests {
			names = append(names, file.Value)
		}
	}
	return names
}

// draftApplications fills a draft from the Applications that no other deploys. They say what is
// deployed, so a chart or overlay that none of them uses is left out.
func (s *survey) draftApplications(ctx context.Context, options run.Options, draft *Draft, roots []*root, found []deployment) error {
	draft.repoURLs = s.ownURLs(roots)
	if err := follow(ctx, options, draft.repoURLs, roots); err != nil {
		return err
	}
	var used []string
	byEnvironment := map[string][]*root{}
	for i, candidate := range roots {
		isChild := slices.ContainsFunc(roots, func(parent *root) bool {
			// Of two that deploy each other, the first stays.
			isMutual := slices.Contains(candidate.uses, parent.home)
			return slices.Contains(parent.uses, candidate.home) && (!isMutual || slices.Index(roots, parent) < i)
		})
		if !isChild {
			byEnvironment[candidate.environment] = append(byEnvironment[candidate.environment], candidate)
			used = append(append(used, candidate.home), candidate.uses...)
		}
	}
	unplaced := byEnvironment[""]
	delete(byEnvironment, "")
	draft.spread(unplaced, byEnvironment)
	for name, environment := range draft.environments {
		environment.ArgoCD.Applications = s.shortened(name, environment.ArgoCD.Applications)
	}
	for _, app := range found {
		if !slices.Contains(used, app.home) {
			draft.LeftOut = append(draft.LeftOut, Omission{app.home, "no Application was seen to deploy it"})
		}
	}
	draft.LeftOut = slices.Compact(draft.LeftOut)
	return nil
}

// spread puts roots in environments. One whose path names none goes where its Applications say:
// whole if they agree, and otherwise to each of their environments, with a selection.
func (d *Draft) spread(unplaced []*root, placed map[string][]*root) {
	selected := map[string][]string{}
	var split []*root
	for _, root := range unplaced {
		var environments []string
		for _, app := range root.apps {
			environments = append(environments, environmentOf(app))
		}
		slices.Sort(environments)
		if environments = slices.Compact(environments); len(environments) < 2 || (len(environments) == 2 && environments[0] == "") {
			environment := defaultEnvironment
			if len(environments) == 1 {
				environment = cmp.Or(environments[0], defaultEnvironment)
			}
			placed[environment] = append(placed[environment], root)
			continue
		}
		split = append(split, root)
		for _, environment := range environments {
			placed[cmp.Or(environment, defaultEnvironment)] = append(placed[cmp.Or(environment, defaultEnvironment)], root)
		}
	}
	for _, root := range split {
		for _, app := range root.apps {
			if environment := environmentOf(app); environment != "" {
				selected[environment] = append(selected[environment], namePattern(app.Name, environment))
			}
		}
	}
	for _, environment := range slices.Sorted(maps.Keys(placed)) {
		var spec *argoCDSpec
		var foreign []string
		for _, root := range placed[environment] {
			spec = d.addRoot(environment, root)
			for _, app := range root.apps {
				if own := environmentOf(app); !slices.Contains(split, root) || cmp.Or(own, defaultEnvironment) == environment {
					d.Apps[environment] = append(d.Apps[environment], app.Name)
				} else if own != "" {
					foreign = append(foreign, namePattern(app.Name, own))
				}
			}
		}
		switch {
		case !slices.ContainsFunc(placed[environment], func(root *root) bool { return slices.Contains(split, root) }):
		case environment == defaultEnvironment: // it takes all the rest, so that no later Application falls between
			spec.Exclude = sortedSet(foreign)
		default:
			names := selected[environment]
			for _, root := range placed[environment] {
				for _, app := range root.apps {
					if !slices.Contains(split, root) {
						names = append(names, namePattern(app.Name, environment))
					}
				}
			}
			spec.Select = &selectSpec{sortedSet(names)}
		}
	}
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// environmentOf goes by an Application's name, then by what it deploys, then by where to.
func environmentOf(app config.App) string {
	environment, _ := cutEnvironment(app.Name)
	for _, source := range app.Sources {
		if source.Kustomize != nil {
			environment = cmp.Or(environment, placeOf(source.Kustomize.Path.Value).environment)
		}
	}
	byNamespace, _ := cutEnvironment(app.Namespace.Value)
	return strings.ToLower(cmp.Or(environment, byNamespace))
}

// namePattern fits the Application, and later ones that are named the same way.
func namePattern(name, environment string) string {
	own, _ := cutEnvironment(name)
	switch {
	case own != environment:
	case strings.HasSuffix(name, "-"+environment):
		return "*-" + environment
	case strings.HasPrefix(name, environment+"-"):
		return environment + "-*"
	}
	return name
}

// shortened names each directory's files by a pattern where it can.
func (s *survey) shortened(environment string, files []string) (patterns []string) {
	byDirectory := map[string][]string{}
	for _, name := range files {
		byDirectory[path.Dir(name)] = append(byDirectory[path.Dir(name)], name)
	}
	for _, dir := range slices.Sorted(maps.Keys(byDirectory)) {
		patterns = append(patterns, s.asPatterns(environment, dir, sortedSet(byDirectory[dir]))...)
	}
	return patterns
}
