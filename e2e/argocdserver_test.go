//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"render-ci/internal/config"
)

// fields is a decoded JSON map whose getters give zero values for what is not there.
type fields map[string]any

func (f fields) at(key string) fields   { inner, _ := f[key].(map[string]any); return inner }
func (f fields) text(key string) string { text, _ := f[key].(string); return text }

func (f fields) items(key string) (items []fields) {
	list, _ := f[key].([]any)
	for _, item := range list {
		inner, _ := item.(map[string]any)
		items = append(items, inner)
	}
	return items
}

func (f fields) String() string { text, _ := json.Marshal(f); return string(text) } // it came from JSON

func (f fields) clone() (copied fields) {
	_ = kubejson.Unmarshal([]byte(f.String()), &copied) // it keeps whole numbers whole
	return copied
}

// decodeFields reads one document of YAML or JSON.
func decodeFields(t testing.TB, text string) (decoded fields) {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err = errors.Join(err, kubejson.Unmarshal(data, &decoded)); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return decoded
}

const (
	inCluster       = "https://kubernetes.default.svc"
	argoCDNamespace = "argocd"
	argoAPIVersion  = "argoproj.io/v1alpha1"
	// The ports of two API servers of Argo CD, of which the second has the new globbing of git files.
	argoCDPort, newGlobbingPort = 8080, 8090
)

// argoCD is a real Argo CD: its repo server, application controller and API server, with Redis and a kube-apiserver.
type argoCD struct {
	cluster *apiServer
	// host is where its programs run.
	host *sandbox
	// applied holds the namespaces, projects and ports that are there already.
	applied     sync.Map
	collections sync.Map
}

// startArgoCD needs an isolated test, since the controller's metrics listen on every address. Its Helm and
// kustomize are the real programs of the built-in versions. env is added to its environment.
// settings go into argocd-cm first, as the controller may miss a change that comes while it starts.
func startArgoCD(t *testing.T, settings fields, env ...string) *argoCD {
	a := &argoCD{cluster: useAPIServer(t), host: newSandbox(t, "")}
	for _, name := range []string{"application", "applicationset", "appproject"} {
		crd, err := os.ReadFile(filepath.Join(os.Getenv("RENDER_CI_TOOLS"), "argocd-crds", name+"-crd.yaml"))
		if err != nil {
			t.Fatalf("run `make tools`: %v", err)
		}
		a.cluster.applyAll(t, string(crd))
	}
	a.prepare(t, argoCDNamespace, "default")
	a.configure(t, "--enable-helm")
	if status, answer, err := a.cluster.request(http.MethodPatch, "/api/v1/namespaces/argocd/configmaps/argocd-cm",
		"application/merge-patch+json", fields{"data": settings}.String()); status != http.StatusOK {
		t.Fatalf("cannot change argocd-cm: %s %v", answer, err)
	}
	a.cluster.applyAll(t, `{apiVersion: v1, kind: Secret, stringData: {server.secretkey: test},
  metadata: {name: argocd-secret, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}}`)
	a.host.write("kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: a,
  clusters: [{name: a, cluster: {server: %q, certificate-authority: %q}}], users: [{name: a, user: {token: %q}}],
  contexts: [{name: a, context: {cluster: a, user: a, namespace: argocd}}]}`,
		a.cluster.url, filepath.Join(a.cluster.dir, "apiserver.crt"), a.cluster.token))
	path := filepath.Dir(tool(t, "helm", "helm")) + ":" + filepath.Dir(tool(t, "kustomize", "kustomize")) + ":" + os.Getenv("PATH")
	a.host.env = slices.Concat(a.host.env, env, []string{
		"PATH=" + path, "TZ=UTC", "TMPDIR=" + t.TempDir(), "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false",
		"HTTP_PROXY=" + refusingProxy().URL, "HTTPS_PROXY=" + refusingProxy().URL, "NO_PROXY=127.0.0.1", "GIT_ALLOW_PROTOCOL=https",
		"ARGOCD_ASK_PASS_SOCK=" + a.host.path("askpass.sock"),
	})
	for _, name := range []string{"GNUPGHOME", "TLS_DATA_PATH", "SSH_DATA_PATH", "PLUGINSOCKFILEPATH"} {
		a.host.env = append(a.host.env, "ARGOCD_"+name+"="+t.TempDir())
	}
	a.spawn("redis-server", "--bind", "127.0.0.1", "--save", "")
	// With a kubeconfig, its Helm would take the context's namespace.
	a.spawn("argocd-repo-server", "--address=127.0.0.1", "--metrics-address=127.0.0.1", "--disable-tls", redisFlag,
		"--parallelismlimit=4")
	a.host.env = append(a.host.env, "KUBECONFIG="+a.host.path("kubeconfig"))
	a.serve(t, argoCDPort)
	a.spawn("argocd-application-controller", append(argoCDClientFlags, "--repo-error-grace-period-seconds=0",
		"--app-resync=0", "--hydrator-enabled", "--commit-server=127.0.0.1:8086",
		"--repo-server-timeout-seconds=300")...)
	return a
}

const redisFlag = "--redis=127.0.0.1:6379"

var argoCDClientFlags = []string{redisFlag, "--repo-server=127.0.0.1:8081", "--repo-server-plaintext",
	"--application-namespaces=*"}

// spawn starts Redis or a component. Its log is shown if the test fails.
func (a *argoCD) spawn(name string, args ...string) {
	t, program := a.host.t, name
	if strings.HasPrefix(name, "argocd-") {
		program, args = "argocd", append(args, "--loglevel=error", "--logformat=text")
	}
	var log strings.Builder
	command := a.host.command(tool(t, "argocd", program), args...)
	command.Env, command.Stderr = append(slices.Clone(command.Env), "ARGOCD_BINARY_NAME="+name), &log
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = command.Process.Kill()
		if _ = command.Wait(); command.ProcessState.Exited() {
			t.Errorf("%s stopped:\n%s", name, log.String()[max(0, log.Len()-4000):])
		}
	})
}

func (a *argoCD) once(key string, do func()) {
	once, _ := a.applied.LoadOrStore(key, &sync.Once{})
	once.(*sync.Once).Do(do)
}

func (a *argoCD) serve(t testing.TB, port int) {
	a.once(fmt.Sprint(port), func() {
		a.spawn("argocd-server", append(argoCDClientFlags, "--address=127.0.0.1", "--metrics-address=127.0.0.1",
			fmt.Sprint("--port=", port), fmt.Sprint("--metrics-port=", port+3), "--insecure", "--disable-auth",
			"--appset-enable-scm-providers=false",
			"--repo-server-timeout-seconds=300", fmt.Sprint("--appset-enable-new-git-file-globbing=", port == newGlobbingPort))...)
		await(t, "argocd-server", func() bool { _, err := callArgoCD(port, "projects", nil); return err == nil })
	})
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// callArgoCD is a GET of Argo CD's API or, with a body, a POST.
func callArgoCD(port int, path string, body fields) (answer fields, err error) {
	address := fmt.Sprintf("http://127.0.0.1:%d/api/v1/%s", port, path)
	var response *http.Response
	if body == nil {
		response, err = http.Get(address)
	} else {
		response, err = http.Post(address, "application/json", strings.NewReader(body.String()))
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err = errors.Join(err, kubejson.Unmarshal(text, &answer)); err != nil || response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: status %d: %s", path, response.StatusCode, text)
	}
	return answer, nil
}

// configure sets the flags of `kustomize build`.
func (a *argoCD) configure(t testing.TB, buildOptions string) {
	a.cluster.applyAll(t, fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, data: {kustomize.buildOptions: %q},
  metadata: {name: argocd-cm, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}}`, buildOptions))
}

// prepare makes a namespace, and a project that allows everything.
func (a *argoCD) prepare(t testing.TB, namespace, project string) {
	a.once("namespace "+namespace, func() {
		a.cluster.applyAll(t, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %q}}", namespace))
	})
	a.once("project "+project, func() {
		a.cluster.applyAll(t, fmt.Sprintf(`{apiVersion: %s, kind: AppProject, metadata: {name: %q, namespace: argocd},
  spec: {sourceRepos: ["*"], sourceNamespaces: ["*"], destinations: [{server: "*", namespace: "*"}],
    clusterResourceWhitelist: [{group: "*", kind: "*"}]}}`, argoAPIVersion, project))
	})
}

// addClusters registers clusters for the clusters generator. Nothing is deployed to them.
func (a *argoCD) addClusters(t testing.TB, clusters []config.ArgoCDCluster) {
	for i, cluster := range clusters {
		if cluster.Name == "in-cluster" && cluster.Project == "" && len(cluster.Labels)+len(cluster.Annotations) == 0 {
			continue // as after installation, it has no Secret
		}
		labels := map[string]string{"argocd.argoproj.io/secret-type": "cluster"}
		maps.Copy(labels, cluster.Labels)
		a.cluster.applyAll(t, fields{
			"apiVersion": "v1", "kind": "Secret",
			"metadata": fields{"name": fmt.Sprint("cluster-", i), "namespace": argoCDNamespace, "labels": labels,
				"annotations": cluster.Annotations},
			"stringData": fields{"name": cluster.Name, "server": cluster.Server, "project": cluster.Project},
		}.String())
	}
}

// send makes a request for an Application or ApplicationSet, and returns it as the cluster stores it.
// The error is the cluster's refusal.
func (a *argoCD) send(t testing.TB, method string, object fields, suffix string) (stored fields, err error) {
	path := fmt.Sprintf("/apis/%s/namespaces/%s/%ss%s", argoAPIVersion, object.at("metadata").text("namespace"),
		strings.ToLower(object.text("kind")), suffix)
	status, answer, err := a.cluster.request(method, path, "application/json", object.String())
	if err = errors.Join(err, kubejson.Unmarshal(answer, &stored)); err != nil {
		t.Fatal(err)
	}
	if status >= http.StatusMultipleChoices {
		return nil, errors.New(stored.text("message"))
	}
	return stored, nil
}

// generate returns the Applications of a set, as `argocd appset generate` does.
func (a *argoCD) generate(t testing.TB, set fields, newGlobbing bool) ([]fields, error) {
	set = set.clone()
	if spec := set.at("spec").at("template").at("spec"); strings.Contains(spec.text("project"), "{{") {
		spec["project"] = "default" // the controller takes a template there, and the API does not
	} else if spec.text("project") != "" {
		a.prepare(t, set.at("metadata").text("namespace"), spec.text("project"))
	}
	stored, err := a.send(t, http.MethodPost, set, "?dryRun=All")
	if err != nil {
		return nil, err
	}
	port := argoCDPort
	if newGlobbing {
		port = newGlobbingPort
	}
	a.serve(t, port)
	answer, err := callArgoCD(port, "applicationsets/generate", fields{"applicationSet": stored})
	names := map[string]bool{}
	for _, application := range answer.items("applications") {
		application["apiVersion"], application["kind"] = argoAPIVersion, "Application"
		name := application.at("metadata").text("name")
		if names[name] { // which the controller checks, and the API does not
			return nil, fmt.Errorf("two Applications are named %s", name)
		}
		names[name] = true
	}
	return answer.items("applications"), err
}

// create gives the controller an Application for its own cluster, which it will compare and not sync.
// One of the same name is replaced.
func (a *argoCD) create(t testing.TB, application fields) (fields, error) {
	application = application.clone()
	metadata, spec := application.at("metadata"), application.at("spec")
	if destination := spec.at("destination"); (destination.text("server") == "") != (destination.text("name") == "") {
		delete(destination, "name")
		destination["server"] = inCluster
	}
	for _, source := range append(spec.items("sources"), spec.at("source")) {
		if address := source.text("repoURL"); address != "" && !strings.Contains(address, "127.0.0.1/") {
			return nil, fmt.Errorf("the test does not serve %s", address)
		}
	}
	delete(spec, "syncPolicy")
	delete(application, "status")
	application["metadata"] = map[string]any{"name": metadata["name"], "namespace": metadata["namespace"]}
	if spec.text("project") != "" {
		a.prepare(t, metadata.text("namespace"), spec.text("project"))
	}
	if spec["sourceHydrator"] != nil {
		a.once("hydrator", func() {
			a.spawn("argocd-commit-server", "--address=127.0.0.1", "--metrics-address=127.0.0.1")
			a.cluster.applyAll(t, `{apiVersion: v1, kind: Secret, stringData: {url: "`+gitopsURL+`"},
  metadata: {name: push, namespace: argocd, labels: {argocd.argoproj.io/secret-type: repository-write}}}`)
			await(t, "the commit server", func() bool {
				response, err := http.Get("http://127.0.0.1:8087/healthz")
				return err == nil && response.Body.Close() == nil
			})
		})
	}
	created, err := a.send(t, http.MethodPost, application, "")
	for name := "/" + metadata.text("name"); err != nil &&
		(strings.Contains(err.Error(), "already exists") || strings.Contains(err.Error(), "has been modified")); {
		old, _ := a.send(t, http.MethodGet, application, name)
		application.at("metadata")["resourceVersion"] = old.at("metadata")["resourceVersion"]
		created, err = a.send(t, http.MethodPut, application, name)
	}
	return created, err
}

// awaitApplication polls an Application until done accepts it.
func (a *argoCD) awaitApplication(t testing.TB, application fields, done func(current fields) bool) (current fields) {
	name := application.at("metadata").text("name")
	await(t, "Application "+name, func() bool {
		current, _ = a.send(t, http.MethodGet, application, "/"+name)
		return done(current)
	})
	return current
}

// hydrate waits until the hydrator has pushed its branch, and the controller has compared that.
func (a *argoCD) hydrate(t testing.TB, application fields) (err error) {
	a.awaitApplication(t, application, func(current fields) bool {
		operation := current.at("status").at("sourceHydrator").at("currentOperation")
		if operation.text("phase") == "Failed" {
			err = errors.New(operation.text("message"))
		}
		hydrated := operation.text("hydratedSHA")
		return err != nil || (hydrated != "" && hydrated == current.at("status").at("sync").text("revision"))
	})
	return err
}

// objects returns what Argo CD would apply for an Application, or its refusal.
func (a *argoCD) objects(t testing.TB, application fields) ([]fields, error) {
	application, err := a.create(t, application)
	if err != nil {
		return nil, err
	}
	if application.at("spec")["sourceHydrator"] != nil {
		if err := a.hydrate(t, application); err != nil {
			return nil, err
		}
	}
	application = a.awaitApplication(t, application, func(current fields) bool {
		status := current.at("status")
		compared := status.at("sync").at("comparedTo").at("source")
		// The controller removes empty blocks from a source, and then compares again.
		isFinal := !slices.ContainsFunc([]string{"helm", "kustomize", "directory"}, func(block string) bool {
			return compared[block] != nil && current.at("spec").at("source")[block] == nil && current.at("spec")["source"] != nil
		})
		return isFinal && (status["reconciledAt"] != nil || status["conditions"] != nil)
	})
	for _, condition := range application.at("status").items("conditions") {
		if strings.HasSuffix(condition.text("type"), "Error") {
			return nil, errors.New(condition.text("message"))
		}
	}
	get := func(what string) (answer fields) {
		metadata := application.at("metadata")
		path := "applications/" + metadata.text("name") + "/" + what + "?appNamespace=" + metadata.text("namespace")
		await(t, path, func() bool { // the API's view of Applications and projects lags
			if answer, err = callArgoCD(argoCDPort, path, nil); err != nil && !strings.Contains(err.Error(), "status 403") {
				t.Fatal(err)
			}
			return err == nil
		})
		return answer
	}
	var objects []fields
	for _, resource := range get("managed-resources").items("items") {
		if target := decodeFields(t, resource.text("targetState")); target != nil {
			objects = append(objects, target)
		}
	}
	manifests, _ := get("manifests")["manifests"].([]any)
	return append(objects, a.hooks(t, manifests, application.at("spec").at("destination").text("namespace"))...), nil
}

// hooks picks the hooks that run from all that the repo server made, since the controller shows none before a sync.
// The table holds this to a real sync.
func (a *argoCD) hooks(t testing.TB, manifests []any, namespace string) []fields {
	last := map[string]fields{}
	for i, text := range manifests {
		object := decodeFields(t, text.(string))
		metadata := object.at("metadata")
		if metadata == nil {
			continue
		}
		if a.isClusterScoped(t, object) {
			delete(metadata, "namespace")
		} else if metadata.text("namespace") == "" && namespace != "" {
			metadata["namespace"] = namespace
		}
		last[object.text("kind")+"/"+metadata.text("namespace")+"/"+cmp.Or(metadata.text("name"), fmt.Sprint(i))] = object
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(last)), func(object fields) bool {
		annotations := object.at("metadata").at("annotations")
		if own := annotations.text("argocd.argoproj.io/hook"); own != "" {
			return own == "Skip"
		}
		return !helmEventsThatRun.MatchString(annotations.text("helm.sh/hook"))
	})
}

var helmEventsThatRun = regexp.MustCompile(`(pre|post)-(install|upgrade|delete)`)

func (a *argoCD) isClusterScoped(t testing.TB, object fields) bool {
	path := a.collection(t, object)
	return path != "" && !strings.Contains(path, "/namespaces/")
}

// collection is "" for a kind that the cluster does not serve.
func (a *argoCD) collection(t testing.TB, object fields) string {
	kind := identity{APIVersion: object.text("apiVersion"), Kind: object.text("kind")}
	path, known := a.collections.Load(kind)
	if !known {
		path = a.cluster.collection(t, kind)
		a.collections.Store(kind, path)
	}
	return path.(string)
}

// deployed is what an Application comes to.
type deployed struct {
	// application is set for one that a set generated.
	application fields
	objects     []fields
	// err is a refusal of the Application, or of the ApplicationSet of this name.
	err error
}

// follow adds, by name, what the Applications and ApplicationSets among some objects come to, and those that they deploy.
func (a *argoCD) follow(t testing.TB, objects []fields, settings *config.ArgoCD, found map[string]deployed) {
	var applications []fields
	generated := map[string]fields{}
	for _, object := range objects {
		if object.text("apiVersion") != argoAPIVersion {
			continue
		}
		metadata := object.at("metadata")
		metadata["namespace"] = cmp.Or(metadata.text("namespace"), argoCDNamespace)
		switch object.text("kind") {
		case "Application":
			applications = append(applications, object)
		case "ApplicationSet":
			ofSet, err := a.generate(t, object, settings.NewGitFileGlobbing)
			if err != nil {
				found[metadata.text("name")] = deployed{err: err}
			}
			for _, application := range ofSet {
				applications, generated[application.at("metadata").text("name")] = append(applications, application), application
			}
		}
	}
	var mutex sync.Mutex
	var group errgroup.Group
	var children []fields
	group.SetLimit(8)
	seen := maps.Clone(found)
	for _, application := range applications {
		name := application.at("metadata").text("name")
		if _, again := seen[name]; again {
			continue
		}
		seen[name] = deployed{}
		group.Go(func() error {
			objects, err := a.objects(t, application)
			mutex.Lock()
			defer mutex.Unlock()
			found[name] = deployed{generated[name], objects, err}
			for _, object := range objects {
				children = append(children, object.clone())
			}
			return nil
		})
	}
	if _ = group.Wait(); len(children) > 0 {
		a.follow(t, children, settings, found)
	}
}
