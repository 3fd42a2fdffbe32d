package policy

var patchedValue = Rule{
	ID:      "patched-value",
	Default: Warning,
	Summary: "a patch that sets a field the chart already exposes as a value",
}
