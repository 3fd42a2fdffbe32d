package config

// Checks holds what the policy section adds to the built-in rules.
type Checks struct{}

type checksFormat struct{}

func (l *loader) checks(checksFormat) (Checks, error) { return Checks{}, nil }
