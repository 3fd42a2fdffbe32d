package tripwire

import (
	"context"
	"math/bits"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"render-ci/internal/stableyaml"
)

// MaxVariants is the most variants that a trace asks for.
const MaxVariants = 16

// Script chooses the stand-ins of a run. The same script always gives the same output.
// Two variants differ in every call that has more than one answer.
type Script struct {
	Variant int
	// Only, if set, is the one call to take its answers from Variant. The others take them from Base.
	Only Call
	Base int
	// OtherHelm, if set, is the version of Helm that the built-in one poses as.
	OtherHelm string
	// Real asks for no stand-ins. All that the run then settles is the order of the keys in YAML.
	Real bool
	// Driver, if set, takes over the render.
	Driver *Driver
}

// Trace is what ran.
type Trace struct {
	// Fired are the calls that could have answered otherwise.
	Fired   []Call
	Lookups []Call
	// Variants is the number of variants, counted from 0, that it takes to try those calls out.
	Variants int
}

// Add merges another trace into t.
func (t *Trace) Add(other Trace) {
	t.Fired, t.Lookups = union(t.Fired, other.Fired...), union(t.Lookups, other.Lookups...)
	t.Variants = max(t.Variants, other.Variants)
}

func union(calls []Call, more ...Call) []Call {
	for _, call := range more {
		if !slices.Contains(calls, call) {
			calls = append(calls, call)
		}
	}
	return calls
}

// NewRun begins a render of wired templates. Its errors quote rewritten text: do not show them.
func NewRun(script Script) *Run {
	run := &Run{script: script, templates: map[string]*Template{}, texts: map[givenText]string{}, counts: map[Call]int{},
		written: stableyaml.Memo{}}
	if script.Driver != nil {
		script.Driver.run = run
	}
	return run
}

// Use returns the text that the engine must run for a template, which is the original if Wire gave nil.
func (r *Run) Use(template *Template, original []byte) []byte {
	if template == nil {
		return original
	}
	r.templates[template.name] = template
	return template.text
}

// Trace returns what ran.
func (r *Run) Trace() Trace {
	if r.choices > 0 {
		// The two extremes, then a round through the options for each bit that tells the choices apart.
		rounds := max(1, bits.Len(uint(r.choices-1)))
		r.trace.Variants = max(r.trace.Variants, min(2+r.mostOptions*rounds, MaxVariants))
	}
	return r.trace
}

// Run is one render in progress. Helm 3 takes it for its client provider, and Helm 4 takes its Functions.
type Run struct {
	script    Script
	templates map[string]*Template
	texts     map[givenText]string
	written   stableyaml.Memo
	// counts holds how often each call has fired.
	counts map[Call]int
	// choices counts the picks among a few options, and mostOptions is the size of the widest.
	choices, mostOptions int
	trace                Trace
}

// givenText is an argument of tpl.
type givenText struct {
	call Call
	text string
}

// lookup answers one that Wire wrote. The chart's own lookups are wired like the rest, so they never get here.
func (r *Run) lookup(template, call, _, _ string) (map[string]any, error) {
	if template == "" {
		return map[string]any{"driver": r.script.Driver}, nil
	}
	index, err := strconv.Atoi(call)
	return map[string]any{"wire": &wire{r, r.templates[template].calls[index]}}, err
}

// Functions returns the template functions that wired templates need. mustToYaml is not wired, or Helm 3 would seem to have it.
func (r *Run) Functions() map[string]any {
	return map[string]any{"lookup": r.lookup, "mustToYaml": mustToYAML}
}

// IsReal reports whether the run has no stand-ins, which Wire must be told.
func (r *Run) IsReal() bool { return r.script.Real }

// GetClientFor receives the first two arguments of a lookup.
func (r *Run) GetClientFor(template, call string) (dynamic.NamespaceableResourceInterface, bool, error) {
	found, err := r.lookup(template, call, "", "")
	return carrier{found: found}, false, err
}

// carrier is a cluster client only so far as it takes to hand a wire to a template.
type carrier struct {
	dynamic.NamespaceableResourceInterface
	found map[string]any
}

func (c carrier) Get(context.Context, string, metav1.GetOptions, ...string) (*unstructured.Unstructured, error) {
	return &unstructured.Unstructured{Object: c.found}, nil
}
