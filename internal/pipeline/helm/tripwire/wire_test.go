package tripwire

import (
	"testing"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
)

// steadyTemplates have wired calls with only one possible answer, in every position that the syntax allows.
var steadyTemplates = []string{
	`{{keys .Values.one}} {{ .Values.one | values }} {{ (keys .Values.one) | first }} {{ keys }}`,
	`{{ range $key := keys .Values.one (dict) }}{{ $key }}{{ else }}{{ now }}{{ end }}`,
	`{{ keys .Values.two | sortAlpha }} {{ sortAlpha (uniq (keys .Values.two)) }} {{ has "a" (keys .Values.two) }}`,
	`{{ or "given" (randAlpha 8) }} {{ if false }}{{ uuidv4 }}{{ else if true }}é{{ end }}`,
	`{{ date "2006" 0 }} {{ 86400 | htmlDate }} {{ dateInZone "15" (toDate "2006" "2020") "UTC" }}`,
	`{{ durationRound "90m" }} {{ ago "x" }}`,
	"{{- tpl\r\n.Values.text . -}} {{ . | tpl `{{ \"}}\" }}` }} {{ tpl (printf \"%s)\" \"{{ 1 }}\") $}} {{ tpl (print ')') . }}",
	`{{ (.Files.Glob "files/*").AsConfig }} {{ .Files.AsSecrets }} {{ $.Files.AsConfig|len }}`,
	`{{ with .Files }}{{ .AsConfig }}{{ end }}`,
	`{{ ( .Files.Glob (print "files/" "*") ).AsSecrets }} {{ $files := .Files }}{{ $files.AsConfig }}`,
	`{{ toYaml .Values }} {{ .Values.absent | toYaml }} {{ toYaml nil }} {{ toYaml . | len }} {{ toYaml (list 1.5 "yes" "a\nb") }}`,
	`{{ .Values.YAML }} {{ $.Values.YAML | len }} {{ (dict "YAML" 1).YAML }} {{ .Values.one.YAML }}`,
	`{{ (.Files.Glob "no").AsConfig }}`,
	`{{ lookup "v1" "Secret" "a" "b" }} {{ (lookup "v1" "Secret" "a" "b").data }}`,
	`{{/* now */}} "now" {{ "keys" }} {{ .Values.now }}`,
	`{{ define "own" }}{{ keys . }}{{ end }}{{ template "own" .Values.one }}`,
	`{{ block "other" (values .Values.one) }}{{ . }}{{ end }}`,
}

func testChart(t *testing.T, template string) (*chart.Chart, chartutil.Values) {
	t.Helper()
	c := &chart.Chart{
		Metadata:  &chart.Metadata{Name: "c", Version: "1.0.0", APIVersion: "v2"},
		Templates: []*chart.File{{Name: "templates/a", Data: []byte(template)}},
		Files:     []*chart.File{{Name: "files/a", Data: []byte("a")}, {Name: "files/b", Data: []byte("b")}},
		Values: map[string]any{"one": map[string]any{"a": 1}, "two": map[string]any{"a": 1, "b": 2},
			"text": "{{ keys .Values.one }}", "now": 1},
	}
	values, err := chartutil.ToRenderValues(c, nil, chartutil.ReleaseOptions{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return c, values
}

// When no wire fires, the wired render is the one that gets committed.
func TestWiredOutputIsHelmsWhenNothingFires(t *testing.T) {
	for _, template := range steadyTemplates {
		want, err := engine.Render(testChart(t, template))
		if err != nil {
			t.Fatalf("%s: %v", template, err)
		}
		c, values := testChart(t, template)
		run, file := NewRun(Script{}), c.Templates[0]
		file.Data = run.Use(Wire(file.Name, template, false), file.Data)
		got, err := engine.RenderWithClientProvider(c, values, run)
		trace := run.Trace()
		const name = "c/templates/a"
		if err != nil || len(trace.Fired) > 0 || got[name] != want[name] {
			t.Errorf("%s:\ngot  %q, fired %v, error %v\nwant %q", template, got[name], trace.Fired, err, want[name])
		}
	}
}

func FuzzWiredTemplatesParse(f *testing.F) {
	for _, template := range steadyTemplates {
		f.Add(template)
	}
	f.Fuzz(func(t *testing.T, text string) {
		template := Wire("a", text, false)
		if template == nil {
			return
		}
		tree := parse.New("a")
		tree.Mode = parse.SkipFuncCheck
		if _, err := tree.Parse(string(template.text), "", "", map[string]*parse.Tree{}); err != nil {
			t.Errorf("%s: %v", template.text, err)
		}
	})
}
