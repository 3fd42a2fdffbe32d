package config

import (
	"cmp"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
)

// Keep names a field that is held at its committed value, for as long as it varies between renders.
type Keep struct {
	At diag.Position
	// Kind, Namespace and Name are globs. An empty Namespace matches any.
	Kind, Namespace, Name string
	// Field is a path as manifest.Path writes it.
	Field string
}

// Covers reports whether a field of an object is the one named, or lies inside it.
func (k Keep) Covers(id manifest.ID, path manifest.Path) bool {
	if !Matches(k.Kind, id.Kind) || !Matches(k.Namespace, id.Namespace) || !Matches(k.Name, id.Name) {
		return false
	}
	for length := 1; length <= len(path); length++ {
		if path[:length].String() == k.Field {
			return true
		}
	}
	return false
}

type keepFormat struct {
	Kind      text   `yaml:"kind"`
	Namespace text   `yaml:"namespace"`
	Name      text   `yaml:"name"`
	Fields    []text `yaml:"fields"`
}

func (l *environmentLoader) keep(formats []keepFormat) ([]Keep, error) {
	var keeps []Keep
	for _, format := range formats {
		if format.Kind.value == "" || format.Name.value == "" || len(format.Fields) == 0 {
			line := cmp.Or(format.Kind.line, format.Name.line, format.Namespace.line, cmp.Or(format.Fields...).line, l.environment.At.Line)
			return nil, diag.Errorf(l.at(line), "a keep entry needs kind, name and fields").
				WithFix("write it like {kind: Secret, name: web, fields: [data.password]}; each nondeterministic finding gives its entry")
		}
		if err := l.checkGlobs(format.Kind, format.Namespace, format.Name); err != nil {
			return nil, err
		}
		for _, field := range format.Fields {
			path, err := manifest.ParsePath(l.name(field).Value)
			if err != nil || len(path) == 0 {
				return nil, diag.Errorf(l.at(field.line), "%q is not a field path", field.value).
					WithFix(`write it like spec.containers[name=web].args[0] or data["tls.crt"]`)
			}
			keeps = append(keeps, Keep{l.at(field.line), format.Kind.value, l.name(format.Namespace).Value, l.name(format.Name).Value, path.String()})
		}
	}
	return keeps, nil
}

// Keeps reports whether the app's keep list covers a field of an object.
func (a App) Keeps(id manifest.ID, path manifest.Path) bool {
	for _, keep := range a.Keep {
		if keep.Covers(id, path) {
			return true
		}
	}
	return false
}
