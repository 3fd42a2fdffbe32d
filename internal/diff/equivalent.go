package diff

import (
	"slices"

	"render-ci/internal/manifest"
)

// serverDefault returns what the API server puts in a field that is left out, by the field's name.
func serverDefault(key string) string {
	switch key {
	case "hostNetwork", "hostPID", "hostIPC", "readOnly", "stdin", "tty":
		return "false"
	case "initialDelaySeconds":
		return "0"
	case "completions", "timeoutSeconds", "successThreshold":
		return "1"
	case "failureThreshold":
		return "3"
	case "periodSeconds":
		return "10"
	case "terminationGracePeriodSeconds":
		return "30"
	case "defaultMode":
		return "420"
	case "protocol":
		return "TCP"
	case "scheme":
		return "HTTP"
	case "imagePullPolicy": // for any tag but latest
		return "IfNotPresent"
	case "restartPolicy":
		return "Always"
	case "dnsPolicy":
		return "ClusterFirst"
	case "schedulerName":
		return "default-scheduler"
	case "terminationMessagePath":
		return "/dev/termination-log"
	case "terminationMessagePolicy":
		return "File"
	case "podManagementPolicy":
		return "OrderedReady"
	case "completionMode":
		return "NonIndexed"
	case "volumeMode":
		return "Filesystem"
	case "reclaimPolicy":
		return "Delete"
	case "volumeBindingMode":
		return "Immediate"
	case "preemptionPolicy":
		return "PreemptLowerPriority"
	case "apiVersion":
		return "v1"
	case "kind":
		return "PersistentVolumeClaim"
	case "apiGroup":
		return rbacGroup
	}
	return ""
}

// equivalent reports whether the API server takes two values of the field key for the same: it
// fills in defaults, drops what is empty, and reads 1024Mi as 1Gi.
func equivalent(key string, a, b manifest.Value) bool {
	switch {
	case a.Equal(b):
		return true
	case a.IsList() || b.IsList():
		return slices.EqualFunc(items(a), items(b), func(a, b manifest.Value) bool { return equivalent("", a, b) })
	case a.IsMap() || b.IsMap():
		return hasEquivalentFields(key, a, b)
	case a.IsNull():
		return b.Text() == serverDefault(key) || b.Text() == ""
	case b.IsNull():
		return equivalent(key, b, a)
	}
	return false
}

func hasEquivalentFields(key string, a, b manifest.Value) bool {
	same := equivalent
	switch key {
	case "labels", "annotations", "matchLabels", "nodeSelector", "parameters", "data", "binaryData": // the user's own keys
		same = func(_ string, a, b manifest.Value) bool { return a.Exists() == b.Exists() && a.Text() == b.Text() }
	case "requests", "limits":
		same = func(_ string, a, b manifest.Value) bool {
			order, known := compareQuantities(a, b)
			return a.Equal(b) || (known && order == 0)
		}
	}
	for name, field := range a.Fields() {
		if !same(name, field, b.Get(name)) {
			return false
		}
	}
	for name, field := range b.Fields() {
		if !a.Get(name).Exists() && !same(name, manifest.Value{}, field) {
			return false
		}
	}
	return true
}
