//go:build e2e

package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestMovingToRenderedDirectories(t *testing.T)        { testMoving(t, "annotation") }
func TestMovingToRenderedDirectoriesByLabel(t *testing.T) { testMoving(t, "label") }

// testMoving follows docs/deploy.md there and back, with the page's own config, root and commands.
func testMoving(t *testing.T, tracking string) {
	if !isolated(t) {
		return
	}
	m := startMigration(t, tracking)
	settings, steps, back := blocksOf(t, "# Deploying the rendered files", "yaml"), blocksOf(t, "## Moving from the sources", "sh"),
		blocksOf(t, "## Going back", "sh")
	fromSources := map[string]string{
		"root": ".", "platform": "platform", "web": "service", "cache": "service", "legacy": "service", "team-a": "service",
	}
	fromRendered := map[string]string{"rendered-prod": "rendered/prod", "legacy": "service"}
	for _, name := range []string{"root", "web", "cache", "team-a"} {
		fromRendered[name] = "rendered/prod/" + name
	}
	m.shell("kubectl apply -f root.yaml")
	m.awaitSynced(fromSources)
	before := m.identities("Application", "Deployment", "ConfigMap")
	if len(before) != 12 {
		t.Fatalf("want 5 Deployments, a ConfigMap and 6 Applications, got %v", before)
	}
	delete(before, "Application platform")

	m.write("render-ci.yaml", m.read("render-ci.yaml")+settings[0]+"  branch: rendered/$(env)\n")
	m.write("rendered-prod.yaml", strings.Replace(settings[1], "targetRevision: main", "targetRevision: rendered/prod", 1))
	m.publish()
	for _, step := range steps {
		if strings.Contains(step, "delete applicationset") {
			m.await("the set to be disarmed", func() bool { return m.get("applications")["team-a"].at("metadata")["finalizers"] == nil })
		}
		m.shell(step)
	}
	m.awaitSynced(fromRendered)
	m.expectKept(before)
	for _, name := range []string{"root", "web", "team-a"} {
		application := m.get("applications")[name]
		if metadata := application.at("metadata"); metadata["finalizers"] == nil || metadata["ownerReferences"] != nil ||
			application.at("spec").at("syncPolicy").at("automated")["prune"] != true {
			t.Errorf("want a finalizer, pruning and no owner: %s", application)
		}
	}

	m.write("service/web.yaml", "{tag: 3.0.0}\n")
	m.publish()
	m.shell("kubectl annotate applications --all --overwrite argocd.argoproj.io/refresh=normal") // as a webhook would
	m.await("the change", func() bool {
		now := m.identities("Deployment", "ConfigMap")
		return strings.Contains(now["Deployment web"], "service:3.0.0") && now["ConfigMap web-extra"] == ""
	})
	uid, _, _ := strings.Cut(before["Deployment web"], " ")
	before["Deployment web"] = m.identities("Deployment")["Deployment web"]
	expectIn(t, before["Deployment web"], uid)
	delete(before, "ConfigMap web-extra")
	m.awaitSynced(fromRendered)

	for _, step := range back {
		m.shell(step)
		m.awaitSynced(fromSources)
	}
	m.expectKept(before)
	if owners := m.get("applications")["team-a"].at("metadata").items("ownerReferences"); len(owners) != 1 {
		t.Errorf("the set has not taken its Application back: %v", owners)
	}
}

// blocksOf returns the code blocks of one language in a section of the page.
func blocksOf(t testing.TB, heading, language string) (blocks []string) {
	page, err := os.ReadFile(filepath.Join(repositoryRoot, "docs/deploy.md"))
	_, section, _ := strings.Cut(string(page), heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, strings.ReplaceAll(match[1], "https://git.example.com/ops/gitops.git", gitopsURL))
	}
	if len(blocks) < 2 {
		t.Fatalf("%q has %d blocks of %s: %v", heading, len(blocks), language, err)
	}
	return blocks
}

// migration is a repository, and a cluster that is deployed from it.
type migration struct {
	*sandbox
	cluster *apiServer
}

// startMigration adds to Argo CD the two controllers that can delete Applications: that of sets, and the garbage collector.
func startMigration(t *testing.T, tracking string) migration {
	archive, err := os.ReadFile("testdata/migration.txtar")
	if err != nil {
		t.Fatal(err)
	}
	s := newSandbox(t, string(archive))
	a := startArgoCD(t, fields{
		"application.resourceTrackingMethod": tracking,
		// No pod starts here, and a later wave waits for health.
		"resource.customizations.health.apps_Deployment": `return {status = "Healthy"}`,
	}, s.serveSources(http.NewServeMux())...)
	s.env = append(s.env, "KUBECONFIG="+a.host.path("kubeconfig"),
		"PATH="+filepath.Dir(tool(t, "kubectl", "kubectl"))+":"+os.Getenv("PATH"))
	m := migration{s, a.cluster}
	a.spawn("argocd-applicationset-controller", "--argocd-repo-server=127.0.0.1:8081", "--repo-server-plaintext",
		"--metrics-addr=0", "--probe-addr=0", "--webhook-addr=127.0.0.1:7000")
	s.check(a.cluster.spawn(tool(t, "services", "kube-controller-manager"), "--kubeconfig="+a.host.path("kubeconfig"),
		"--controllers=garbage-collector-controller", "--leader-elect=false", "--secure-port=0"))
	return m
}

func (m migration) shell(script string) {
	m.t.Helper()
	m.run("sh", "-ec", script).expect(m.t, 0)
}

func (m migration) publish() {
	m.git("add", "-A")
	m.git("commit", "-qm", "Change the sources")
	m.renderCI("publish", "--remote", gitopsURL).expect(m.t, 0)
}

// get returns, by name, Argo CD's Applications or the workloads' objects of a kind.
func (m migration) get(resource string) map[string]fields {
	path := map[string]string{
		"applications": "/apis/" + argoAPIVersion, "deployments": "/apis/apps/v1", "configmaps": "/api/v1/namespaces/default",
	}[resource]
	_, answer, err := m.cluster.request(http.MethodGet, path+"/"+resource, "", "")
	m.check(err)
	objects := map[string]fields{}
	for _, object := range decodeFields(m.t, string(answer)).items("items") {
		objects[object.at("metadata").text("name")] = object
	}
	return objects
}

// identities returns each object's UID, with its pod template and whether it is being deleted.
func (m migration) identities(kinds ...string) map[string]string {
	found := map[string]string{}
	for _, kind := range kinds {
		for name, object := range m.get(strings.ToLower(kind) + "s") {
			metadata := object.at("metadata")
			found[kind+" "+name] = metadata.text("uid") + " " + metadata.text("deletionTimestamp") +
				object.at("spec").at("template").String()
		}
	}
	return found
}

func (m migration) expectKept(before map[string]string) {
	m.t.Helper()
	for name, identity := range before {
		kind, _, _ := strings.Cut(name, " ")
		if now := m.identities(kind)[name]; now != identity {
			m.t.Errorf("%s was %s\nand is %s", name, identity, now)
		}
	}
}

// await shows the Applications if it gives up.
func (m migration) await(what string, done func() bool) {
	m.t.Helper()
	isDone := false
	defer func() {
		if !isDone {
			for name, application := range m.get("applications") {
				status := application.at("status")
				m.t.Log(name, status.at("sync"), status["conditions"], status.at("operationState")["message"], status["resources"])
			}
		}
	}()
	await(m.t, what, done)
	isDone = true
}

// awaitSynced waits until these are all the Applications, and each is at rest and in sync with its path.
func (m migration) awaitSynced(paths map[string]string) {
	m.t.Helper()
	m.await("a sync of "+strings.Join(slices.Sorted(maps.Keys(paths)), ", "), func() bool {
		return maps.EqualFunc(m.get("applications"), paths, func(application fields, path string) bool {
			sync := application.at("status").at("sync")
			source := append(sync.at("comparedTo").items("sources"), sync.at("comparedTo").at("source"))[0]
			return application["operation"] == nil && sync.text("status") == "Synced" && source.text("path") == path
		})
	})
}
