package helm_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"render-ci/internal/config"
	"render-ci/internal/pipeline"
	"render-ci/internal/pipeline/helm"
	"render-ci/internal/pipeline/helm/tripwire"
	"render-ci/internal/run"
)

// The templates change all that they can reach, so that what one trial leaves behind would show in the next.
const meddlingChart = `
-- values.yaml --
{auth: {user: given}, removed: null}
-- chart/Chart.yaml --
apiVersion: v2
name: web
version: 1.0.0
dependencies:
  - {name: db, version: 1.0.0, condition: db.enabled}
  - {name: db, version: 1.0.0, alias: second}
  - {name: lib, version: 1.0.0}
-- chart/values.yaml --
{auth: {password: "", text: '{{ include "name" . }}-{{ uuidv4 }}'}, list: [{n: 1}], removed: {a: 1, b: 2}, global: {region: east}}
-- chart/templates/z/first.yaml --
{{- if .Values.refuse }}{{ fail "refused" }}{{ end }}
{{- range $table := list . .Release .Values .Values.auth (first .Values.list) .Subcharts .Subcharts.second }}
{{- $_ := set $table "visits" (add1 (get $table "visits" | default 0)) }}
# {{ $table.visits }}
{{- end }}
{{- if kindIs "map" .Chart }}# {{ .Chart.visited }}{{ $_ := set .Chart "visited" true }}{{ end }}
-- chart/templates/all.yaml --
# {{ toJson .Values }} {{ .Values.absent }} {{ .visits }} {{ .Template }} {{ .Release }} {{ .Capabilities.HelmVersion.Version }}
# {{ .Values.auth.password | default (randAlphaNum 8) }} {{ tpl .Values.auth.text . }} {{ .Values.YAML | quote }}
# {{ include (print .Template.BasePath "/z/first.yaml") . | sha256sum }} {{ toJson .Subcharts.second.Values }} {{ len .AsMap }}
-- chart/templates/object.yaml --
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
-- chart/templates/NOTES.txt --
{{ .visits }}
-- chart/charts/db/Chart.yaml --
{apiVersion: v2, name: db, version: 1.0.0}
-- chart/charts/db/values.yaml --
{password: ""}
-- chart/charts/db/templates/all.yaml --
# {{ toJson .Values }} {{ .Template }} {{ include "name" . }} {{ .Values.password | default (randAlpha 4) }}
-- chart/charts/lib/Chart.yaml --
{apiVersion: v2, name: lib, version: 1.0.0, type: library}
-- chart/charts/lib/templates/_name.tpl --
{{ define "name" }}{{ .Chart.Name }}{{ end }}
-- chart/charts/lib/templates/never.yaml --
{{ fail "a library renders nothing" }}
`

func randomChange(random *rand.Rand) map[string]any {
	keys := strings.Fields(
		"auth.password auth.user auth.new.key removed.a global.region db.enabled db.password second.password refuse")
	values := []any{"set", true, false, nil}
	change := map[string]any{}
	for range random.IntN(3) {
		value := values[random.IntN(len(values))]
		for _, key := range slices.Backward(strings.Split(keys[random.IntN(len(keys))], ".")) {
			value = map[string]any{key: value}
		}
		change = helm.MergeMaps(change, helm.Table(value))
	}
	return change
}

func TestATrialGivesWhatAWholeRenderDoes(t *testing.T) {
	for _, version := range []string{config.BuiltinHelm3, config.BuiltinHelm4} {
		dir := t.TempDir()
		archive := txtar.Parse(fmt.Appendf(nil, `%s-- render-ci.yaml --
{version: 1, tools: {helm: %s}, apps: {web: {helm: {chart: chart, valueFiles: [values.yaml]}}}, environments: {prod: {}}}`,
			meddlingChart, version))
		if err := txtar.Write(archive, dir); err != nil {
			t.Fatal(err)
		}
		project, err := run.Open(t.Context(),
			run.Options{ConfigPath: filepath.Join(dir, config.FileName), NoCache: true, Offline: true})
		if err != nil {
			t.Fatal(err)
		}
		app := project.Discover(t.Context(), project.Config.Environments[0]).Apps[0]
		refused, err := run.Inspect(t.Context(), project, app, nil, func(result *pipeline.Result) (refused int) {
			release, random := result.Releases[0], rand.New(rand.NewPCG(1, 2))
			for range 150 {
				change, script := randomChange(random), tripwire.Script{Variant: random.IntN(2)}
				want, wantTrace, wantErr := release.Probe(change, script)
				got, trace, err := release.Try(change, script)
				if wantErr != nil && err != nil {
					refused++
				} else if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(trace, wantTrace) {
					t.Errorf("Helm %s with %v:\ngot  %q, %v, %v\nwant %q, %v, %v", version, change, got, trace, err, want, wantTrace, wantErr)
					break
				}
			}
			return refused
		})
		if err != nil || refused == 0 || refused > 50 {
			t.Errorf("Helm %s: %d trials failed, want some; %v", version, refused, err)
		}
	}
}
