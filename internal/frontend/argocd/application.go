package argocd

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation"
	kubejson "sigs.k8s.io/json"

	"render-ci/internal/manifest"
	"render-ci/internal/secret"
)

const (
	group           = "argoproj.io"
	applicationKind = "Application"
	setKind         = "ApplicationSet"
	usualNamespace  = "argocd"
)

// application is as much of an Application as rendering needs.
type application struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Project     string      `json:"project"`
		Destination destination `json:"destination"`
		// Sources stay JSON until the files that patch them have been applied.
		Source         json.RawMessage   `json:"source"`
		Sources        []json.RawMessage `json:"sources"`
		SourceHydrator struct {
			DrySource json.RawMessage `json:"drySource"`
		} `json:"sourceHydrator"`
	} `json:"spec"`

	// data is all of it, as JSON, and parameters what a generator gave its template.
	data       []byte
	parameters string
	place      place
	// patched is set after a templatePatch, whose keys match in any case.
	patched bool

	// written is its object, if it is one of a series.
	written *manifest.Object

	generating sync.Once
	generated  *manifest.Object
}

type metadata struct {
	Name      string            `json:"name"`
	Namespace string            `json:"namespace"`
	Labels    map[string]string `json:"labels"`
}

type destination struct {
	Server    string `json:"server"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// sourceSpec has every field of Argo CD's, so that any other is known to do nothing.
type sourceSpec struct {
	RepoURL        string        `json:"repoURL"`
	Path           string        `json:"path"`
	TargetRevision string        `json:"targetRevision"`
	TagPrefix      string        `json:"tagPrefix"`
	Chart          string        `json:"chart"`
	Ref            string        `json:"ref"`
	Name           string        `json:"name"`
	Helm           helmSpec      `json:"helm,omitzero"`
	Kustomize      kustomizeSpec `json:"kustomize,omitzero"`
	Directory      directorySpec `json:"directory,omitzero"`
	Plugin         *pluginSpec   `json:"plugin"`
}

// rawSource is a source that has not been decoded, and its place.
type rawSource struct {
	data  json.RawMessage
	place place
}

func decodeApplication(data []byte, at place) (*application, error) {
	app := &application{data: data, place: at}
	if _, err := decode(data, app, at); err != nil {
		return nil, err
	}
	name := app.Metadata.Name
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		return app, nil
	}
	problem := at.key("metadata", "name").errorf("%q cannot name an Application", secret.MaskText(name))
	if strings.Contains(name, "{{") || strings.Contains(name, "<no value>") {
		return nil,
			problem.WithFix("use a parameter that the generator gives; {{.name}} needs goTemplate: true, and {{name}} needs it off")
	}
	return nil, problem.WithFix("use lower-case letters, digits, '-' and '.'")
}

// sources returns the sources that count: a hydrator's supersedes sources, which supersedes source.
func (a *application) sources() []rawSource {
	spec := a.place.key("spec")
	if dry := a.Spec.SourceHydrator.DrySource; isSet(dry) {
		return []rawSource{{dry, spec.key("sourceHydrator", "drySource")}}
	}
	var sources []rawSource
	for i, data := range a.Spec.Sources {
		sources = append(sources, rawSource{data, spec.key("sources").index(i)})
	}
	if len(sources) == 0 && isSet(a.Spec.Source) {
		return []rawSource{{a.Spec.Source, spec.key("source")}}
	}
	return sources
}

// deploysLike reports whether two Applications render the same thing to the same place.
func (a *application) deploysLike(other *application) bool {
	return reflect.DeepEqual(a.Spec, other.Spec) // their JSON has sorted keys
}

func isSet(data json.RawMessage) bool { return len(data) > 0 && string(data) != "null" }

// dropEmptyBlocks does as Argo CD does to an Application, and returns the names of the blocks that are left.
func (s *sourceSpec) dropEmptyBlocks() map[string]bool {
	edits := s.Kustomize // these options alone do nothing
	edits.ForceCommonLabels, edits.LabelWithoutSelector, edits.LabelIncludeTemplates = false, false, false
	edits.ForceCommonAnnotations, edits.CommonAnnotationsEnvsubst = false, false
	if isEmpty(edits) {
		s.Kustomize = kustomizeSpec{}
	}
	blocks := map[string]bool{"helm": !isEmpty(s.Helm), "kustomize": !isEmpty(s.Kustomize), "directory": !isEmpty(s.Directory)}
	maps.DeleteFunc(blocks, func(_ string, isSet bool) bool { return !isSet })
	return blocks
}

func isEmpty[T helmSpec | kustomizeSpec | directorySpec](block T) bool {
	data, _ := json.Marshal(block) // it came from JSON, and its fields are omitted when empty
	return string(data) == "{}"
}

// decode reads JSON as the API server does, and returns the paths of the fields that target lacks.
func decode[T any](data []byte, target *T, at place) (unknown []string, err error) {
	strict, err := kubejson.UnmarshalStrict(data, target, kubejson.DisallowUnknownFields)
	for _, problem := range strict {
		if field, ok := errors.AsType[kubejson.FieldError](problem); ok {
			unknown = append(unknown, field.FieldPath())
		}
	}
	return unknown, decodeError(err, at)
}

func decodeError(err error, at place) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		found, _, _ := strings.Cut(mismatch.Value, " ") // what follows is the value
		field := at.key(strings.FieldsFunc(mismatch.Field, func(r rune) bool { return r == '.' })...)
		return field.errorf("%s cannot be of type %s", field.path, found).
			WithFix("correct its type, as the cluster would refuse it; quote numbers and booleans that stand for text")
	} else if err != nil {
		return at.errorf("%s has a value that Argo CD cannot read", at.path).WithFix("compare it with Argo CD's specification")
	}
	return nil
}
