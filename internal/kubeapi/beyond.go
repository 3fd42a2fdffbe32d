package kubeapi

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// beyondLibraries lists what the linked libraries have dropped, never had, or give no dates for.
func beyondLibraries() []API {
	return []API{
		{"apiregistration.k8s.io/v1", "APIService", 10, 0, reflect.TypeFor[apiService]()},
		{"apiregistration.k8s.io/v1beta1", "APIService", 7, 22, reflect.TypeFor[apiService]()},
		{"auditregistration.k8s.io/v1alpha1", "AuditSink", 13, 19, nil},
		{"autoscaling/v2beta1", "HorizontalPodAutoscaler", 8, 25, nil},
		{"autoscaling/v2beta2", "HorizontalPodAutoscaler", 12, 26, nil},
		{"batch/v2alpha1", "CronJob", 5, 21, nil},
		{"discovery.k8s.io/v1alpha1", "EndpointSlice", 16, 21, nil},
		{"extensions/v1beta1", "PodSecurityPolicy", 2, 16, nil},
		{"networking.k8s.io/v1alpha1", "ClusterCIDR", 25, 29, nil},
		{"node.k8s.io/v1alpha1", "RuntimeClass", 12, 24, nil},
		{"policy/v1beta1", "PodSecurityPolicy", 10, 25, nil},
		{"rbac.authorization.k8s.io/v1alpha1", "ClusterRole", 3, 23, nil},
		{"rbac.authorization.k8s.io/v1alpha1", "ClusterRoleBinding", 3, 23, nil},
		{"rbac.authorization.k8s.io/v1alpha1", "Role", 3, 23, nil},
		{"rbac.authorization.k8s.io/v1alpha1", "RoleBinding", 3, 23, nil},
		{"scheduling.k8s.io/v1alpha1", "PriorityClass", 8, 23, nil},
		{"settings.k8s.io/v1alpha1", "PodPreset", 6, 20, nil},
	}
}

// apiService is the one current kind whose type lives in a module of its own, the aggregator.
type apiService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Service *struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
			Port      int32  `json:"port"`
		} `json:"service"`
		Group                 string `json:"group"`
		Version               string `json:"version"`
		InsecureSkipTLSVerify bool   `json:"insecureSkipTLSVerify"`
		CABundle              []byte `json:"caBundle"`
		GroupPriorityMinimum  int32  `json:"groupPriorityMinimum"`
		VersionPriority       int32  `json:"versionPriority"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}
