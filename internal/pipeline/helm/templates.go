package helm

import (
	"cmp"
	"slices"

	"render-ci/internal/manifest"
	"render-ci/internal/once"
	"render-ci/internal/pipeline/helm/tripwire"
)

// NotesFile is the template whose output is for a person.
const NotesFile = "NOTES.txt"

// Execution is what was learnt from running a release's templates.
type Execution struct {
	Trace tripwire.Trace
	// Failed says that the templates did not run to their end with stand-ins.
	Failed bool
	// Baseline is the output with the first stand-ins, kept only if a wire fired. Actual is then the real one.
	Baseline, Actual Outputs
	// External is the version of the program that gave the documents, if one did. The rest is then empty until Watch.
	External string
}

// Steady reports whether every run of the templates gives the same output.
func (e Execution) Steady() bool { return !e.Failed && len(e.Trace.Fired) == 0 }

// TemplatesFor returns the chart's templates with their calls wired to a run, or as they are if that is nil.
func (c *Chart) TemplatesFor(run *tripwire.Run) []*File {
	type key struct {
		file   *File
		isReal bool
	}
	if run == nil {
		return c.Templates
	}
	isReal, files := run.IsReal(), make([]*File, 0, len(c.Templates))
	wire := func(file *File) (*tripwire.Template, error) {
		if file.Name == driverName { // its lookup is no chart's
			return nil, nil
		}
		return Prepared(c, key{file, isReal}, func() *tripwire.Template {
			return tripwire.Wire(c.NameOf(file), string(file.Data), isReal)
		}), nil
	}
	for file, wired := range once.Ahead(c.Templates, wire) {
		template, _ := wired() // wire has no error
		files = append(files, &File{Name: file.Name, Data: run.Use(template, file.Data)})
	}
	return files
}

// TemplateInProcess is a built-in engine's Template. Unless something unpredictable is called, the templates run once.
func (r *Release) TemplateInProcess(templates *Templates, script *tripwire.Script) ([]manifest.Document, error) {
	if script == nil && templates.Observe != nil && !r.mayCallYAMLMethod() {
		return r.templateUnedited(templates)
	}
	// If no wire fires, this is the real render.
	outputs, err := r.watch(templates, cmp.Or(script, &tripwire.Script{}))
	if script == nil && !r.Execution.Steady() {
		// Only the unedited templates give an error that can be shown.
		for _, script := range []*tripwire.Script{{Real: true}, nil} {
			if templates, err = r.prepare(); err != nil {
				return nil, err
			}
			outputs, _, err = templates.Run(script)
			if r.Values, r.Execution.Actual = templates.Values, outputs; err == nil {
				break
			}
		}
	}
	if err != nil {
		return nil, r.TemplateError(err)
	}
	return r.documentsOf(outputs, true), nil
}

// mayCallYAMLMethod searches the values and all of the charts' files, since tpl makes a template of any text.
func (r *Release) mayCallYAMLMethod() (found bool) {
	type key struct{}
	Leaves(nil, r.Supplied, func(_ manifest.Path, value any) {
		text, _ := value.(string)
		found = found || tripwire.CallsYAMLMethod([]byte(text))
	})
	return found || slices.ContainsFunc(r.Enabled.All(), func(c *Chart) bool {
		return Prepared(c, key{}, func() bool {
			return slices.ContainsFunc(c.Raw, func(file *File) bool { return tripwire.CallsYAMLMethod(file.Data) })
		})
	})
}

// templateUnedited begins with the real render. Only one that may vary is repeated with wires, which know their lines.
func (r *Release) templateUnedited(templates *Templates) ([]manifest.Document, error) {
	outputs, mayVary, err := templates.Observe()
	if err != nil {
		r.Job.MayDiffer = r.Job.MayDiffer || mayVary
		return nil, r.TemplateError(err)
	}
	if mayVary {
		if templates, err = r.prepare(); err != nil {
			return nil, err
		}
		if _, _ = r.watch(templates, &tripwire.Script{}); !r.Execution.Steady() { // Execution notes a failure
			r.Execution.Actual = outputs
		}
	}
	return r.documentsOf(outputs, true), nil
}

// Watch runs with tripwires the templates of a release that a program rendered, and notes what happened.
// Where no wire could fire it runs nothing, and returns the program's objects.
func (r *Release) Watch(script tripwire.Script) ([]*manifest.Object, error) {
	if r.cannotVary() {
		return r.Objects, nil
	}
	templates, err := r.prepare()
	if r.Execution.Failed = err != nil; err != nil {
		return nil, err
	}
	outputs, err := r.watch(templates, &script)
	if err != nil {
		return nil, err
	}
	return r.ObjectsIn(outputs, true)
}

func (r *Release) watch(templates *Templates, script *tripwire.Script) (Outputs, error) {
	outputs, trace, err := templates.Run(script)
	if r.Execution.Trace, r.Execution.Failed = trace, err != nil; err == nil && len(trace.Fired) > 0 {
		r.Execution.Baseline = outputs
	}
	return outputs, err
}

// ObjectsIn returns the objects that the release would have with other outputs.
func (r *Release) ObjectsIn(outputs Outputs, withCRDs bool) ([]*manifest.Object, error) {
	probe := *r
	probe.documents = r.documentsOf(outputs, withCRDs)
	_, err := probe.Parse(r.Job.Fork(nil), manifest.Parser{Bodies: r.Job.Bodies})
	return probe.Objects, err
}

func (r *Release) prepareWith(values map[string]any) (*Release, *Templates, error) {
	probe := new(*r)
	probe.Supplied = MergeMaps(r.Supplied, values)
	templates, err := probe.prepare()
	return probe, templates, err
}

// Probe runs the templates again with stand-ins, and with more values over the supplied ones.
func (r *Release) Probe(values map[string]any, script tripwire.Script) (Outputs, tripwire.Trace, error) {
	_, templates, err := r.prepareWith(values)
	if err != nil {
		return nil, tripwire.Trace{}, err
	}
	return templates.Run(&script)
}
