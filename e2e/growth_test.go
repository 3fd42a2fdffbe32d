//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const pinnedHead = "version: 1\ntools: {helm: 3.22.1, kustomize: 5.8.2}\n"

func deploymentNamed(name, image string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s
spec:
  selector:
    matchLabels: {app: %[1]s}
  template:
    metadata:
      labels: {app: %[1]s}
    spec:
      containers:
        - name: main
          image: %[2]s
`, name, image)
}

func repeated(count int, line func(i int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(line(i))
	}
	return text.String()
}

// newFleet has one ApplicationSet that puts each of some charts on each cluster, and an environment for each cluster.
func newFleet(t testing.TB, clusters, apps int) *sandbox {
	s := newSandbox(t, `-- set.yaml --
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: fleet, namespace: argocd}
spec:
  goTemplate: true
  generators:
    - matrix:
        generators:
          - clusters: {selector: {matchLabels: {tier: edge}}}
          - git: {repoURL: "https://example.com/fleet.git", revision: main, directories: [{path: apps/*}]}
  template:
    metadata: {name: "{{.path.basename}}-{{.name}}"}
    spec:
      project: default
      source:
        repoURL: https://example.com/fleet.git
        targetRevision: main
        path: "{{.path.path}}"
        helm: {releaseName: "{{.path.basename}}", parameters: [{name: cluster, value: "{{.name}}"}]}
      destination: {server: "{{.server}}", namespace: "{{.path.basename}}"}
`)
	s.write("render-ci.yaml", pinnedHead+`argocd:
  applications: [set.yaml]
  repoURLs: [https://example.com/fleet.git]
  select: {destinations: [$(env)]}
  clusters:
`+repeated(clusters, func(i int) string {
		return fmt.Sprintf("    - {name: c%[1]d, server: \"https://c%[1]d.example.com\", labels: {tier: edge}}\n", i)
	})+"environments:\n"+repeated(clusters, func(i int) string { return fmt.Sprintf("  c%d: {}\n", i) }))
	for i := range apps {
		name := fmt.Sprint("app", i)
		s.write("apps/"+name+"/Chart.yaml", "{apiVersion: v2, name: "+name+", version: 1.0.0}\n")
		s.write("apps/"+name+"/templates/all.yaml", deploymentNamed(name, "shop/web:1.0")+"          args: [{{ .Values.cluster }}]\n")
	}
	return s
}

// newWrittenFleet has a file for each of those Applications instead, and every environment lists them all.
func newWrittenFleet(t testing.TB, clusters, apps int) *sandbox {
	s := newFleet(t, clusters, apps)
	s.replace("render-ci.yaml", "[set.yaml]", "[argocd]")
	s.write("set.yaml", "")
	for i := range clusters * apps {
		s.write(fmt.Sprintf("argocd/a%d.yaml", i), fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: app%[1]d-c%[2]d, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://example.com/fleet.git
    targetRevision: main
    path: apps/app%[1]d
    helm: {releaseName: app%[1]d, parameters: [{name: cluster, value: c%[2]d}]}
  destination: {name: c%[2]d, namespace: app%[1]d}
`, i%apps, i/apps))
	}
	return s
}

func newWaivedApps(t testing.TB, apps int) *sandbox {
	s := newSandbox(t, "")
	s.write("render-ci.yaml", pinnedHead+"environments: {prod: {}}\napps:\n"+repeated(apps, func(i int) string {
		s.write(fmt.Sprintf("apps/a%d.yaml", i), deploymentNamed(fmt.Sprint("a", i), "shop/web:latest"))
		return fmt.Sprintf("  a%[1]d: {namespace: shop, manifests: [apps/a%[1]d.yaml]}\n", i)
	})+"policy:\n  waivers:\n"+repeated(apps, func(i int) string {
		return fmt.Sprintf("    - {rule: latest-image, app: a%d, reason: Old.}\n", i)
	}))
	return s
}

func newLargeOverlay(t testing.TB, deployments int) *sandbox {
	s := newSandbox(t, `-- base/kustomization.yaml --
resources: [all.yaml]
configMapGenerator: [{name: settings, literals: [mode=fast]}]
-- overlay/kustomization.yaml --
resources: [../base]
namespace: shop
namePrefix: prod-
labels: [{pairs: {environment: prod}}]
images: [{name: shop/web, newTag: "2.0"}]
patches: [{target: {kind: Deployment}, patch: "- {op: add, path: /spec/replicas, value: 2}"}]
`)
	s.write("render-ci.yaml", pinnedHead+"apps: {all: {kustomize: {path: overlay}}}\nenvironments: {prod: {}}\n")
	s.write("base/all.yaml", repeated(deployments, func(i int) string {
		return "---\n" + deploymentNamed(fmt.Sprint("a", i), "shop/web:1.0") + "          envFrom: [{configMapRef: {name: settings}}]\n"
	}))
	return s
}

// addUnrelated writes files that no app reads, a tenth of them YAML.
func (s *sandbox) addUnrelated(files int) {
	for i := range files {
		s.write(fmt.Sprintf("src/p%d/f%d%s", i/100, i, []string{".yaml", ".go"}[min(i%10, 1)]), fmt.Sprintf("a: %d\n", i))
	}
}

// commitAll makes a repository if there is none.
func (s *sandbox) commitAll() {
	s.git("init", "--quiet", "--initial-branch=main")
	s.git("add", "--all")
	s.git("-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "--quiet", "--message=All")
}

// cost returns the median processor time of some runs of a command that must succeed, and their highest memory.
// The time includes that of the programs which it starts.
func (s *sandbox) cost(runs int, args ...string) (m measurement) {
	var times []time.Duration
	for range runs {
		command := s.command(binary, append(args, "--offline")...)
		if output, err := command.CombinedOutput(); err != nil {
			s.t.Fatalf("%v: %v\n%.2000s", args, err, output)
		}
		times = append(times, command.ProcessState.UserTime()+command.ProcessState.SystemTime())
		m.megabyte = max(m.megabyte, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10)
	}
	slices.Sort(times)
	m.processor = times[runs/2]
	return m
}

func printGrowth(name string, small, large measurement) {
	fmt.Printf("%-62s %6.3f s, then %6.3f s of processor time: %4.1fx, %4d MiB\n", name, small.processor.Seconds(),
		large.processor.Seconds(), float64(large.processor)/float64(small.processor), large.megabyte)
}

// BenchmarkScaleOfInput shows what four times the input costs.
func BenchmarkScaleOfInput(b *testing.B) {
	const apps = 5
	fleet := func(t testing.TB, size int) *sandbox { return newFleet(t, size, apps) }
	written := func(t testing.TB, size int) *sandbox { return newWrittenFleet(t, size, apps) }
	deployed := func(t testing.TB, size int) *sandbox {
		s := fleet(t, size)
		s.replace("render-ci.yaml", "environments:\n",
			"output: {layout: app, deploy: {with: argocd, repoURL: \"https://example.com/fleet.git\"}}\nenvironments:\n")
		return s
	}
	pinnedOverlay := func(t testing.TB, size int) *sandbox { return newLargeOverlay(t, size).pin(benchTools) }
	edited := func(build func(testing.TB, int) *sandbox) func(testing.TB, int) *sandbox {
		return func(t testing.TB, size int) *sandbox {
			s := build(t, size)
			s.cost(1, "render")
			s.commitAll()
			s.replace("apps/app0/templates/all.yaml", "web:1.0", "web:2.0")
			return s
		}
	}
	for _, row := range []struct {
		name  string
		size  int
		build func(t testing.TB, size int) *sandbox
		args  []string
	}{
		{"A set of 5 apps on %d and %d clusters", 40, fleet, []string{"check"}},
		{"diff of an edit to one of those, on %d and %d", 40, edited(fleet), []string{"diff", "--base", "main"}},
		{"That set with output.deploy, on %d and %d", 40, deployed, []string{"check"}},
		{"Those Applications written out, on %d and %d", 40, written, []string{"check"}},
		{"diff of an edit to one of those, on %d and %d", 40, edited(written), []string{"diff", "--base", "main"}},
		{"%d and %d apps, a waiver each", 500, newWaivedApps, []string{"check"}},
		{"One overlay over %d and %d Deployments, uncached", 500, newLargeOverlay, []string{"check", "--no-cache"}},
		{"That with a pinned kustomize, over %d and %d", 500, pinnedOverlay, []string{"check", "--no-cache"}},
	} {
		small, large := row.build(b, row.size), row.build(b, 4*row.size)
		small.cost(1, "render")
		large.cost(1, "render")
		// The machine's speed drifts, so the two take turns, and the pair with the median ratio counts.
		pairs := make([][2]measurement, 7)
		for i := range pairs {
			pairs[i] = [2]measurement{small.cost(1, row.args...), large.cost(1, row.args...)}
		}
		ratio := func(pair [2]measurement) float64 { return pair[1].processor.Seconds() / pair[0].processor.Seconds() }
		slices.SortFunc(pairs, func(a, b [2]measurement) int { return cmp.Compare(ratio(a), ratio(b)) })
		median := pairs[len(pairs)/2]
		printGrowth(fmt.Sprintf(row.name, row.size, 4*row.size), median[0], median[1])
	}
}

// BenchmarkScaleOfAComment shows a check after a comment has moved every line of the config, beside one with nothing changed.
func BenchmarkScaleOfAComment(b *testing.B) {
	s := newFleet(b, 40, 5)
	s.cost(1, "render")
	unchanged := s.cost(3, "check")
	s.write("render-ci.yaml", "# A comment.\n"+s.read("render-ci.yaml"))
	printGrowth("200 apps, before and after a comment in the config", unchanged, s.cost(1, "check"))
}

// BenchmarkScaleOfRepository shows what files cost that one small app has nothing to do with.
func BenchmarkScaleOfRepository(b *testing.B) {
	const unrelated = 40_000
	var staged, partly, diff []measurement
	for _, files := range []int{0, unrelated} {
		s := newSandbox(b, "-- chart/Chart.yaml --\n{apiVersion: v2, name: web, version: 1.0.0}\n-- values.yaml --\ntag: v1\n")
		s.write("render-ci.yaml", pinnedHead+
			"apps: {web: {namespace: shop, helm: {chart: chart, valueFiles: [values.yaml]}}}\nenvironments: {prod: {}}\n")
		s.write("chart/templates/all.yaml", deploymentNamed("web", "shop/web:{{ .Values.tag }}"))
		s.addUnrelated(files)
		s.cost(1, "render")
		s.commitAll()
		s.write("values.yaml", "tag: v2\n")
		s.cost(1, "render")
		time.Sleep(time.Second) // git reads again each file that is as new as its index
		s.git("add", "--all")
		staged, diff = append(staged, s.cost(9, "check", "--staged")), append(diff, s.cost(9, "diff", "--base", "main"))
		s.write("values.yaml", "tag: v3\n")
		partly = append(partly, s.cost(9, "check", "--staged"))
	}
	printGrowth(fmt.Sprintf("check --staged, without and with %d unrelated files", unrelated), staged[0], staged[1])
	printGrowth("The same with an edit that is not staged", partly[0], partly[1])
	printGrowth("diff of those", diff[0], diff[1])
}

// BenchmarkScaleOfAFleet shows 1,000 clusters with 20 apps each, whole and in shards.
func BenchmarkScaleOfAFleet(b *testing.B) {
	const shards = 4
	s := newFleet(b, 1000, 20)
	row := func(name string, m measurement) {
		fmt.Printf("1000 clusters with 20 apps each, %-32s %6.1f s of processor time, %4d MiB\n",
			name, m.processor.Seconds(), m.megabyte)
	}
	inShards := func(args ...string) (sum measurement) {
		for shard := 1; shard <= shards; shard++ {
			m := s.cost(1, append(args, "--shard", fmt.Sprintf("%d/%d", shard, shards))...)
			sum.processor, sum.megabyte = sum.processor+m.processor, max(sum.megabyte, m.megabyte)
		}
		return sum
	}
	row("render, empty cache", s.cost(1, "render"))
	row("check, nothing changed", s.cost(1, "check"))
	row(fmt.Sprintf("that in %d shards, together", shards), inShards("check"))
	if err := os.RemoveAll(s.cache); err != nil {
		b.Fatal(err)
	}
	row(fmt.Sprintf("%d shards, empty cache, together", shards), inShards("check"))
}
