package tripwire

import "iter"

// Driver keeps a render open, so that templates which Helm has parsed once can be run many times.
// It is a Script's, and the engine must run DriverTemplate before any other.
type Driver struct {
	// Steps yields the templates to run, given the dot that Helm made. The render ends when it returns, or when one fails.
	Steps func(dot map[string]any) iter.Seq[*Step]
	run   *Run
}

// Step is one template to run. It has its Output when the next is asked for.
type Step struct {
	Name, Output string
	Dot          any
}

// DriverTemplate ends with a failure, or the engine would go on to the other templates.
const DriverTemplate = `{{ range (lookup "" "0" "" "-").driver.Begin . }}{{ .Done (include .Name .Dot) }}{{ end }}` +
	`{{ fail "ended" }}`

// Begin is for DriverTemplate.
func (d *Driver) Begin(dot map[string]any) iter.Seq[*Step] { return d.Steps(dot) }

// Done is for DriverTemplate.
func (s *Step) Done(output string) string {
	s.Output = output
	return ""
}

// Restart has the steps that follow answered as in a new run of a script, which must be as Real as the first.
func (d *Driver) Restart(script Script) {
	script.Driver = d
	*d.run = Run{script: script, templates: d.run.templates, texts: d.run.texts, written: d.run.written, counts: map[Call]int{}}
}

// Trace returns what ran since Restart.
func (d *Driver) Trace() Trace { return d.run.Trace() }
