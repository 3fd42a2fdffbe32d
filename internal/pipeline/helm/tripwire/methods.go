package tripwire

import (
	"bytes"
	"errors"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// wire takes the place of one call. A method that can return without firing has the very signature
// of its function, so that templates convert and refuse the same arguments, and then gives what the function gives.
type wire struct {
	run  *Run
	call Call
}

var sprigFunctions = sync.OnceValue(sprig.GenericFuncMap)

// fire notes that the call had more than one answer, and returns the variant to answer with.
func (w *wire) fire(variants int) int {
	r := w.run
	if r.counts[w.call]++; r.counts[w.call] == 1 {
		r.trace.Fired = append(r.trace.Fired, w.call)
	}
	r.trace.Variants = max(r.trace.Variants, variants)
	if r.script.Only != (Call{}) && r.script.Only != w.call {
		return r.script.Base
	}
	return r.script.Variant
}

// choose fires, and picks one of a number of options: the first, then the last, then each in turn.
// In their turns successive choices are out of step, so that two cannot hide each other.
func (w *wire) choose(options int) (option, variant int) {
	r := w.run
	variant, nth := w.fire(2), r.choices
	r.choices, r.mostOptions = nth+1, max(r.mostOptions, min(options, MaxVariants))
	if variant < 2 {
		return variant * (options - 1), variant
	}
	turn := variant - 2
	return (1 + turn + nth>>(turn/options)) % options, variant
}

// reorder returns items as they are, reversed or rotated.
func reorder[T any](w *wire, items []T) []T {
	if len(items) < 2 {
		return items
	}
	first, variant := w.choose(len(items))
	if variant == 1 {
		slices.Reverse(items)
		return items
	}
	return slices.Concat(items[first:], items[:first])
}

func (w *wire) Keys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, reorder(w, slices.Sorted(maps.Keys(dict)))...)
	}
	return keys
}

func (w *wire) Values(dict map[string]any) []any {
	values := []any{}
	for _, key := range w.Keys(dict) {
		values = append(values, dict[key])
	}
	return values
}

// Files stands before AsConfig and AsSecrets. They key files by base name, and map order decides a clash.
func (w *wire) Files(files any) (any, error) {
	value, plain := reflect.ValueOf(files), reflect.TypeFor[map[string][]byte]()
	if !value.IsValid() || !value.CanConvert(plain) {
		return nil, errors.New("not a chart's files")
	}
	contents := maps.Clone(value.Convert(plain).Interface().(map[string][]byte))
	for _, rivals := range clashes(contents) {
		for _, loser := range reorder(w, rivals)[1:] {
			delete(contents, loser)
		}
	}
	return chartFiles{w, contents}, nil
}

// clashes returns each group of files that have one base name, and not all the same content.
func clashes(contents map[string][]byte) (groups [][]string) {
	byBase := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		byBase[path.Base(name)] = append(byBase[path.Base(name)], name)
	}
	for _, base := range slices.Sorted(maps.Keys(byBase)) {
		rivals := byBase[base]
		if slices.ContainsFunc(rivals, func(name string) bool { return !bytes.Equal(contents[name], contents[rivals[0]]) }) {
			groups = append(groups, rivals)
		}
	}
	return groups
}

const clockVariants = 8

var today = sync.OnceValue(func() time.Time { return time.Now().Truncate(time.Second) })

// Now is the present in variant 0. The others are seven moments from 2001 to 2200, each on another
// weekday and at another time of day.
func (w *wire) Now() time.Time {
	variant := w.fire(clockVariants)
	if variant == 0 {
		return today()
	}
	const step = 12125*24*time.Hour + 3*time.Hour + 47*time.Minute + 13123*time.Millisecond
	return time.Date(2001, time.January, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration((variant-1)%(clockVariants-1)) * step)
}

// DateInZone reads the clock when its date is of any other type: a string, or a number from a values file.
func (w *wire) DateInZone(layout string, date any, zone string) string {
	switch date.(type) {
	case time.Time, *time.Time, int, int32, int64:
	default:
		date = w.Now()
	}
	return sprigFunctions()["dateInZone"].(func(string, any, string) string)(layout, date, zone)
}

func (w *wire) Date(layout string, date any) string { return w.DateInZone(layout, date, "Local") }

func (w *wire) HTMLDate(date any) string { return w.Date(time.DateOnly, date) }

func (w *wire) HTMLDateInZone(date any, zone string) string {
	return w.DateInZone(time.DateOnly, date, zone)
}

func (w *wire) Ago(date any) string {
	var then time.Time
	switch date := date.(type) {
	case time.Time:
		then = date
	case int64:
		then = time.Unix(date, 0)
	case int:
		then = time.Unix(int64(date), 0)
	default:
		return "0s" // sprig measures from now to now
	}
	return w.Now().Sub(then).Round(time.Second).String()
}

func (w *wire) DurationRound(duration any) string {
	if then, isTime := duration.(time.Time); isTime {
		duration = int64(w.Now().Sub(then))
	}
	return sprigFunctions()["durationRound"].(func(any) string)(duration)
}

// Lookup finds nothing, as in `helm template`.
func (w *wire) Lookup(_, _, _, _ string) (map[string]any, error) {
	w.run.trace.Lookups = union(w.run.trace.Lookups, w.call)
	return map[string]any{}, nil
}

// Text wires the text that is on its way into tpl.
func (w *wire) Text(text string) string {
	if !strings.Contains(text, "{{") {
		return text
	}
	r, given := w.run, givenText{w.call, text}
	if wired, known := r.texts[given]; known {
		return wired
	}
	r.texts[given] = text
	if template := Wire("\x00"+strconv.Itoa(len(r.texts)), text, r.IsReal()); template != nil {
		for i, call := range template.calls {
			action, _, _ := strings.Cut(text[call.offset:], "}}")
			template.calls[i] = Call{Function: call.Function, At: w.call.At, Helper: w.call.Helper, InText: action, Kind: call.Kind,
				offset: w.call.offset}
		}
		r.templates[template.name], r.texts[given] = template, string(template.text)
	}
	return r.texts[given]
}
