package manifest

import (
	"cmp"
	"slices"
	"strings"
)

// applyOrder lets `kubectl apply -f` take a file from top to bottom: what others depend on comes
// first. Kinds not listed go at "*". Webhooks and APIServices come last, because they block
// requests until their own workloads run.
var applyOrder = strings.Fields(`
	Namespace CustomResourceDefinition PriorityClass RuntimeClass StorageClass IngressClass
	ResourceQuota LimitRange NetworkPolicy ServiceAccount ClusterRole ClusterRoleBinding Role RoleBinding
	Secret ConfigMap PersistentVolume PersistentVolumeClaim Service
	DaemonSet Pod ReplicationController ReplicaSet Deployment StatefulSet Job CronJob
	HorizontalPodAutoscaler PodDisruptionBudget Ingress
	*
	APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration`)

func applyRank(id ID) int {
	if rank := slices.Index(applyOrder, id.Kind); rank >= 0 && isBuiltinGroup(id.GroupKind().Group) {
		return rank
	}
	return slices.Index(applyOrder, "*")
}

func isBuiltinGroup(group string) bool {
	return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
}

// Sort puts objects in the order of a rendered file, which does not depend on the order given.
// A hook comes before an ordinary object of its name, so that the ordinary one is what stays.
func Sort(objects []*Object) {
	slices.SortFunc(objects, func(a, b *Object) int {
		if order := CompareIDs(a.ID, b.ID); order != 0 {
			return order
		}
		if a.Hook != b.Hook {
			if a.Hook {
				return -1
			}
			return 1
		}
		return cmp.Or(strings.Compare(a.App, b.App), strings.Compare(a.YAML(), b.YAML()))
	})
}

// CompareIDs orders objects by kind, group, namespace and name, as a rendered file does.
func CompareIDs(a, b ID) int {
	if a.Kind != b.Kind || a.APIVersion != b.APIVersion {
		order := cmp.Or(
			cmp.Compare(applyRank(a), applyRank(b)),
			strings.Compare(a.Kind, b.Kind),
			strings.Compare(a.GroupKind().Group, b.GroupKind().Group))
		if order != 0 {
			return order
		}
	}
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}
