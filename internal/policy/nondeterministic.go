package policy

var nondeterministic = Rule{
	ID:      "nondeterministic",
	Default: Error,
	Summary: "a field that depends on randomness, the clock or map order",
}
