package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/model"
	"render-ci/internal/policy"
	"render-ci/internal/run"
	"render-ci/internal/secret"
)

// loosened lists what the working tree's config lets pass and the base's did not.
// Without a base config, before and rules are nil and the defaults stand in.
func loosened(before *config.Config, rules *policy.Policy, head *run.Project) []model.Loosening {
	earlier := policy.Rules()
	if before == nil {
		before = &config.Config{Environments: []*config.Environment{{}}}
	} else {
		earlier = rules.Rules()
	}
	var found []model.Loosening
	byName := map[string]*config.Environment{}
	for _, environment := range before.Environments {
		byName[environment.Name] = environment
	}
	for _, rule := range earlier {
		found = append(found, loweredSeverities(rule, before, byName, head)...)
	}
	for _, rule := range head.Config.Policy.Custom {
		if slices.ContainsFunc(before.Policy.Custom,
			func(old config.CustomRule) bool { return old.Name == rule.Name && meaning(old) != meaning(rule) }) {
			found = append(found, model.Loosening{Rule: rule.Name, Change: "its expression or match changes, which may let more pass",
				Source: rule.At})
		}
	}
	for _, waiver := range head.Config.Policy.Waivers {
		if change := widening(waiver, before.Policy.Waivers); change != "" {
			found = append(found, model.Loosening{Rule: waiver.Rule, Change: secret.MaskText(change), Source: waiver.At})
		}
	}
	if head.Config.FailsOnlyOnNew() && !before.FailsOnlyOnNew() {
		found = append(found, model.Loosening{Rule: "policy.failOn", Source: head.Config.FailOn.At,
			Change: "with failOn: new, errors that the base has too now pass"})
	}
	found = append(found, widerSecretEntries(before.Secrets, head.Config.Secrets)...)
	for _, noise := range head.Config.Noise {
		if !slices.ContainsFunc(before.Noise, func(old config.Noise) bool {
			return slices.Equal(old.Path, noise.Path) && includes(old.Kind, noise.Kind) && includes(old.Name, noise.Name)
		}) {
			found = append(found, model.Loosening{Rule: "diff.fold",
				Change: "changes to " + noise.Path.String() + " are now folded as noise", Source: noise.At})
		}
	}
	for _, pattern := range head.Config.IgnoreFiles {
		if !slices.ContainsFunc(before.IgnoreFiles, func(old model.Setting) bool { return old.Value == pattern.Value }) &&
			(strings.ContainsAny(pattern.Value, `*?[{`) || !before.Ignores(pattern.Value)) {
			found = append(found, model.Loosening{Rule: "diff.ignoreFiles", Source: pattern.At,
				Change: pattern.Value + " is no longer listed as unreviewed"})
		}
	}
	ofArgoCD := func(e *config.Environment) []model.Setting { return cmp.Or(e.ArgoCD, &config.ArgoCD{}).Exclude }
	ofFlux := func(e *config.Environment) []model.Setting { return cmp.Or(e.Flux, &config.Flux{}).Exclude }
	return slices.Concat(found, widerExclusions(before, head.Config, "argocd.exclude", ofArgoCD),
		widerExclusions(before, head.Config, "flux.exclude", ofFlux), newPluginEntries(before, head.Config),
		newStandIns(before, head.Config))
}

// counterparts returns an environment as it was. A new one may do what any old one did.
func counterparts(before *config.Config, environment *config.Environment) []*config.Environment {
	if own := before.Environment(environment.Name); own != nil {
		return []*config.Environment{own}
	}
	return before.Environments
}

// newPluginEntries lists what the config newly claims of plugins. Nothing can check that they render that way.
func newPluginEntries(before, head *config.Config) (found []model.Loosening) {
	list := func(rule, format string, entries func(*config.ArgoCD) map[string]string) {
		for _, environment := range head.Environments {
			if environment.ArgoCD == nil {
				continue
			}
			own := entries(environment.ArgoCD)
			for _, name := range slices.Sorted(maps.Keys(own)) {
				loosening := model.Loosening{Rule: rule, Change: fmt.Sprintf(format, name, own[name]), Source: environment.ArgoCD.At}
				if !slices.Contains(found, loosening) && !slices.ContainsFunc(counterparts(before, environment),
					func(old *config.Environment) bool { return old.ArgoCD != nil && entries(old.ArgoCD)[name] == own[name] }) {
					found = append(found, loosening)
				}
			}
		}
	}
	list("argocd.plugins", "the plugin %s is now rendered as %s",
		func(argo *config.ArgoCD) map[string]string { return argo.Plugins })
	list("argocd.pluginEnv", "a plugin's setting %s now means %s",
		func(argo *config.ArgoCD) map[string]string { return argo.PluginEnv })
	return found
}

// newStandIns lists what the config newly makes up. The review shows those values, and the cluster gets its own.
func newStandIns(before, head *config.Config) (found []model.Loosening) {
	for _, environment := range head.Environments {
		flux := cmp.Or(environment.Flux, &config.Flux{})
		add := func(key, what string, at diag.Position, had func(*config.Flux) bool) {
			loosening := model.Loosening{Rule: key, Change: what + " now stands in for what the cluster has", Source: at}
			if !slices.Contains(found, loosening) && !slices.ContainsFunc(counterparts(before, environment),
				func(old *config.Environment) bool { return old.Flux != nil && had(old.Flux) }) {
				found = append(found, loosening)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(flux.Substitute)) {
			add("flux.substitute", name, flux.Substitute[name].At, func(old *config.Flux) bool { return old.Substitute[name].At.Line > 0 })
		}
		for _, pattern := range flux.StandIns {
			add("flux.standIns", pattern.Value, pattern.At, func(old *config.Flux) bool {
				return slices.ContainsFunc(old.StandIns, func(earlier model.Setting) bool { return earlier.Value == pattern.Value })
			})
		}
	}
	return found
}

func widerExclusions(before, head *config.Config, key string,
	excluded func(*config.Environment) []model.Setting) (found []model.Loosening) {
	for _, environment := range head.Environments {
		earlier := counterparts(before, environment)
		for _, pattern := range excluded(environment) {
			loosening := model.Loosening{Rule: key, Change: pattern.Value + " is no longer rendered", Source: pattern.At}
			if !slices.Contains(found, loosening) && !slices.ContainsFunc(earlier, func(old *config.Environment) bool {
				return slices.ContainsFunc(excluded(old), func(wide model.Setting) bool { return includes(wide.Value, pattern.Value) })
			}) {
				found = append(found, loosening)
			}
		}
	}
	return found
}

// meaning spells what decides a custom rule's verdicts, without the lines that it stands on.
func meaning(rule config.CustomRule) string {
	words, match := strings.Fields(rule.Expression.Value), rule.Match
	for _, globs := range [][]model.Setting{match.Environment, match.App, match.APIVersion, match.Kind, match.Namespace,
		match.Name} {
		words = append(words, "\n")
		for _, glob := range globs {
			words = append(words, glob.Value)
		}
	}
	return strings.Join(words, " ")
}

func strictness(severity model.Severity) int {
	return slices.Index([]model.Severity{model.Off, model.Warning, model.Error}, severity)
}

func loweredSeverities(old policy.Rule, before *config.Config, byName map[string]*config.Environment,
	head *run.Project) []model.Loosening {
	inConfig := diag.Position{File: head.Config.File}
	index := slices.IndexFunc(head.Policy.Rules(), func(rule policy.Rule) bool { return rule.ID == old.ID })
	if index < 0 {
		return []model.Loosening{{Rule: old.ID, Change: "the rule is removed", Source: inConfig}}
	}
	var found []model.Loosening
	environments := map[model.Loosening][]string{}
	// A new environment is held to the laxest of the old ones.
	laxest := slices.MinFunc(before.Environments, func(a, b *config.Environment) int {
		return strictness(old.SeverityIn(a)) - strictness(old.SeverityIn(b))
	})
	for _, environment := range head.Config.Environments {
		counterpart := cmp.Or(byName[environment.Name], laxest)
		was, is := old.SeverityIn(counterpart), head.Policy.Rules()[index].SeverityIn(environment)
		if strictness(is) < strictness(was) {
			lowering := model.Loosening{Rule: old.ID, Change: fmt.Sprintf("lowered from %s to %s", was, is),
				Source: cmp.Or(environment.Rules[old.ID].At, inConfig)}
			if environments[lowering] = append(environments[lowering], environment.Name); len(environments[lowering]) == 1 {
				found = append(found, lowering)
			}
		}
	}
	for i, lowering := range found {
		found[i].Change += " in " + strings.Join(environments[lowering], ", ")
	}
	return found
}

// includes reports whether a glob is sure to match all that another does.
func includes(wide, narrow string) bool {
	if wide == "" || wide == "*" || wide == narrow {
		return true
	}
	// Only a * of the wide glob can stand for one of the narrow one's.
	return narrow != "" && !strings.ContainsAny(narrow, `?[\`) &&
		(!strings.Contains(narrow, "*") || !strings.ContainsAny(wide, `?[\`)) && model.Matches(wide, narrow)
}

// includesAll reports whether globs are sure to match all that others do.
func includesAll(wide, narrow config.Globs) bool {
	if len(narrow) == 0 {
		narrow = config.Globs{"*"}
	}
	return len(wide) == 0 || !slices.ContainsFunc(narrow, func(one string) bool {
		return !slices.ContainsFunc(wide, func(glob string) bool { return includes(glob, one) })
	})
}

func patterns(waiver config.Waiver) []config.Globs {
	return []config.Globs{waiver.Environment, waiver.App, waiver.Kind, waiver.Namespace, waiver.Name, waiver.Key}
}

// widening words what a waiver accepts beyond the earlier ones, or returns "".
func widening(waiver config.Waiver, earlier []config.Waiver) string {
	if waiver.Expired(time.Now()) {
		return ""
	}
	var scope []string
	for i, label := range []string{"environment", "app", "kind", "namespace", "name", "key"} {
		if globs := patterns(waiver)[i]; len(globs) > 0 {
			scope = append(scope, label+" "+strings.Join(globs, " or "))
		}
	}
	subject, term := cmp.Or(strings.Join(scope, ", "), "everything"), "with no end"
	if waiver.Expires != "" {
		term = "until " + waiver.Expires
	}
	change := fmt.Sprintf("waived for %s, %s: %s", subject, term, strings.Join(strings.Fields(waiver.Reason), " "))
	for _, old := range earlier {
		if old.Rule != waiver.Rule || !slices.EqualFunc(patterns(old), patterns(waiver), includesAll) {
			continue
		}
		if old.Expires == "" || (waiver.Expires != "" && waiver.Expires <= old.Expires) {
			return ""
		}
		change = fmt.Sprintf("the waiver for %s ended on %s, and now runs %s", subject, old.Expires, term)
	}
	return change
}
