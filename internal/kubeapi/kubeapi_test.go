package kubeapi

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestNewestIsTheLinkedRelease(t *testing.T) {
	modules, err := os.ReadFile("../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	if want := fmt.Sprintf("k8s.io/api v0.%d.", Newest); !strings.Contains(string(modules), want) {
		t.Errorf("go.mod lacks %q: set Newest, and add what the new libraries dropped to beyondLibraries", want)
	}
}

func TestCapabilities(t *testing.T) {
	for _, test := range []struct {
		kubeVersion, name string
		want              bool
	}{
		{"1.34.0", "v1", true},
		{"1.34.0", "v1/Pod", true},
		{"1.34.0", "v1/PodList", false},
		{"1.34.0", "apiextensions.k8s.io/v1/CustomResourceDefinition", true},
		{"1.34.0", "apiregistration.k8s.io/v1", true},
		{"1.20.0", "policy/v1/PodDisruptionBudget", false},
		{"1.21", "policy/v1/PodDisruptionBudget", true},
		{"v1.24.9-eks-1", "policy/v1beta1/PodSecurityPolicy", true},
		{"1.25.0", "policy/v1beta1", false},
		{"1.25.0", "autoscaling/v2beta2", true},
		{"1.26.0", "autoscaling/v2beta2", false},
		{"1.27.0", "flowcontrol.apiserver.k8s.io/v1beta3", true},
		{"1.29.0", "admissionregistration.k8s.io/v1beta1/ValidatingAdmissionPolicy", false},
		{"1.34.0", "admissionregistration.k8s.io/v1alpha1", false},
		{"1.99.0", "apps/v1/Deployment", true},
	} {
		if got := slices.Contains(Capabilities(test.kubeVersion), test.name); got != test.want {
			t.Errorf("%s has %s: got %t", test.kubeVersion, test.name, got)
		}
	}
}

func TestSuccessor(t *testing.T) {
	for _, test := range []struct {
		apiVersion, kind string
		release          Release
		want             string
	}{
		{"extensions/v1beta1", "Ingress", 34, "networking.k8s.io/v1"},
		{"autoscaling/v2beta2", "HorizontalPodAutoscaler", 34, "autoscaling/v2"},
		{"events.k8s.io/v1beta1", "Event", 34, "events.k8s.io/v1"},
		{"flowcontrol.apiserver.k8s.io/v1beta1", "FlowSchema", 27, "flowcontrol.apiserver.k8s.io/v1beta3"},
		{"policy/v1beta1", "PodSecurityPolicy", 34, ""},
	} {
		api, found := Find(test.apiVersion, test.kind)
		if successor, _ := api.Successor(test.release); !found || successor.APIVersion != test.want {
			t.Errorf("%s %s: got %q, want %q", test.apiVersion, test.kind, successor.APIVersion, test.want)
		}
	}
}
