//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// An overlay of this size is built in batches. Its objects refer to each other across them in many ways.
func TestLargeOverlaysEqualTheRealKustomize(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			s := randomLargeOverlay(t, rand.New(rand.NewPCG(seed, 1)))
			if seed%3 == 2 {
				s.pin(oldTools)
			}
			s.renderCI("render", "--offline").expect(t, 0)
			s.expectEqualToReference()
		})
	}
}

// Objects that come to have one name are refused, however far apart they are.
func TestALargeOverlayRefusesWhatKustomizeDoes(t *testing.T) {
	t.Parallel()
	const namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}\n"
	for _, c := range []struct{ first, last string }{
		{"", strings.Replace(deploymentNamed("a0", "shop/web:1.0"), "  name: a0\n", "  name: a0\n  namespace: other\n", 1)},
		{fmt.Sprintf(namespace, "one"), fmt.Sprintf(namespace, "two")},
	} {
		s := newLargeOverlay(t, 200)
		s.write("base/all.yaml", c.first+s.read("base/all.yaml")+"---\n"+c.last)
		if _, err := s.realTool("kustomize", "build", "overlay"); !strings.Contains(fmt.Sprint(err), "ID conflict") {
			t.Fatalf("kustomize says %v", err)
		}
		if r := s.renderCI("render", "--offline").expect(t, 2); !strings.Contains(r.stderr, "kustomization.yaml") {
			t.Errorf("the overlay is not blamed: %s", r)
		}
	}
}

func randomLargeOverlay(t *testing.T, random *rand.Rand) *sandbox {
	const each = 25 // of each kind
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	some := func(kind string) string { return fmt.Sprint(kind, random.IntN(each+2)) } // some name nothing
	maybe := func(text string) string { return pick(text, "") }
	var objects []string
	add := func(apiVersion, kind, name, namespace, rest string) {
		objects = append(objects, fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: %s%s}\n%s\n",
			apiVersion, kind, name, namespace, rest))
	}
	namespace := pick("", ", namespace: first")
	add("v1", "ConfigMap", "alone", ", namespace: shop", "")
	for i := range each {
		add("v1", "ConfigMap", fmt.Sprint("map", i), namespace, "data: {a: b}")
		add("v1", "ServiceAccount", fmt.Sprint("account", i), namespace, "")
		add("v1", "Service", fmt.Sprint("service", i), namespace, "spec: {ports: [{port: 80}]}")
		add("apps/v1", "Deployment", fmt.Sprint("web", i), namespace, fmt.Sprintf(
			"spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {serviceAccountName: %s, "+
				"containers: [{name: main, image: 'shop/web:1', envFrom: [{configMapRef: {name: %s}}]}]}}}",
			some("account"), pick(some("map"), "x-"+some("map"), "generated")))
		add("autoscaling/v2", "HorizontalPodAutoscaler", fmt.Sprint("scaler", i), namespace,
			"spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: "+some("web")+"}}")
		for copied := range 8 {
			add("v1", "LimitRange", fmt.Sprintf("limits%d-%d", i, copied), namespace, "")
		}
	}
	for i := range 3 {
		add("networking.k8s.io/v1", "Ingress", fmt.Sprint("entry", i), namespace,
			"spec: {defaultBackend: {service: {name: "+some("service")+", port: {number: 80}}}}")
		add("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", fmt.Sprint("binding", i), "",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}\n"+
				"subjects: [{kind: ServiceAccount, name: "+some("account")+", namespace: "+pick("shop", "shop", "first", "default")+"}]")
	}
	random.Shuffle(len(objects), func(a, b int) { objects[a], objects[b] = objects[b], objects[a] })

	s := newSandbox(t, "-- component/kustomization.yaml --\nkind: Component\napiVersion: kustomize.config.k8s.io/v1alpha1\n"+
		"commonAnnotations: {team: shop}\n")
	s.write("render-ci.yaml", pinnedHead+"apps: {all: {kustomize: {path: overlay}}}\nenvironments: {prod: {}}\n")
	third := len(objects) / 3
	s.write("one/all.yaml", strings.Join(objects[:third], ""))
	s.write("one/kustomization.yaml", "resources: [all.yaml]\n"+maybe("namePrefix: x-\n")+
		"configMapGenerator: [{name: generated, literals: [a=b]"+namespace+"}]\n")
	s.write("two/kustomization.yaml", maybe("nameSuffix: -y\n")+"resources:\n"+repeated(third, func(i int) string {
		s.write(fmt.Sprintf("two/%d.yaml", i), objects[third+i])
		return fmt.Sprintf("  - %d.yaml\n", i)
	}))
	s.write("overlay/rest.yaml", strings.Join(objects[2*third:], ""))
	s.write("overlay/kustomization.yaml", "resources: [../one, rest.yaml, ../two]\nnamespace: shop\n"+
		maybe("namePrefix: prod-\n")+maybe("components: [../component]\n")+maybe("labels: [{pairs: {c: d}, includeSelectors: true}]\n")+
		maybe("replicas: [{name: web3, count: 3}]\n")+maybe("images: [{name: shop/web, newTag: '2'}]\n")+
		"patches:\n  - patch: '{apiVersion: v1, kind: Service, metadata: {name: service4"+namespace+"}, $patch: delete}'\n"+
		maybe("  - target: {kind: Deployment, name: 'web1.*'}\n"+
			"    patch: '- {op: add, path: /spec/template/spec/volumes, value: [{name: v, configMap: {name: "+some("map")+"}}]}'\n")+
		maybe("  - target: {kind: Deployment}\n"+
			"    patch: '{kind: Deployment, metadata: {name: all}, "+
			"spec: {template: {spec: {serviceAccountName: "+some("account")+"}}}}'\n"))
	return s
}
