package policy

var unusedValue = Rule{
	ID:      "unused-value",
	Default: Warning,
	Summary: "a values key that the chart neither declares nor reads",
}
