package tripwire

import (
	"reflect"
	"strings"

	"render-ci/internal/stableyaml"
)

// Observer watches a real render of unedited templates. It cannot tell where a call stands or whether its
// result matters, only whether a run with wires has anything to find.
type Observer struct{ MayVary bool }

// Functions returns the functions that wires stand in for. Each answers as in `helm template`.
func (o *Observer) Functions() map[string]any {
	observed := map[string]any{"lookup": func(_, _, _, _ string) (map[string]any, error) {
		o.MayVary = true
		return map[string]any{}, nil
	}}
	observed["mustToYaml"] = mustToYAML
	written := stableyaml.Memo{}
	observed["toYaml"] = func(value any) string {
		text, _ := written.Marshal(value)
		return strings.TrimSuffix(text, "\n")
	}
	for name, function := range functions {
		original := reflect.ValueOf(sprigFunctions()[name])
		if function.cause == 0 || !original.IsValid() {
			continue
		}
		call := original.Call
		if original.Type().IsVariadic() {
			call = original.CallSlice
		}
		observed[name] = reflect.MakeFunc(original.Type(), func(arguments []reflect.Value) []reflect.Value {
			results := call(arguments)
			o.MayVary = o.MayVary || function.cause != MapOrder || results[0].Len() > 1
			return results
		}).Interface()
	}
	return observed
}

// HasClashingFiles reports whether AsConfig or AsSecrets could vary on a chart's files. No Observer sees those methods.
func HasClashingFiles(contents map[string][]byte) bool { return len(clashes(contents)) > 0 }
