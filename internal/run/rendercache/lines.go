package rendercache

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"render-ci/internal/diag"
	"render-ci/internal/model"
)

// A comment in the config moves its lines and changes nothing else. So a key holds only the order of the lines
// that an app's settings are on, and an entry is brought from the lines that it was stored with to the present ones.

// withRanks returns settings with each line of the config replaced by its rank among those that they name, and those lines.
func withRanks[T any](config string, settings T) (ranked T, lines []int) {
	move(mover{file: config, line: func(line int) int {
		lines = append(lines, line)
		return line
	}}, settings)
	slices.Sort(lines)
	lines = slices.Compact(lines)
	return move(mover{file: config, line: func(line int) int {
		index, _ := slices.BinarySearch(lines, line)
		return index + 1
	}}, settings), lines
}

// SameSettings reports whether two versions of an app differ in no more than the lines of the config that they are on.
func SameSettings(config string, a, b model.App) bool {
	a, _ = withRanks(config, a)
	b, _ = withRanks(config, b)
	return reflect.DeepEqual(a, b)
}

// withLines returns an entry with the lines of the config that it names replaced, in its messages too.
// It fails if one of them is no setting's, as nothing tells where that has gone.
func withLines[T any](config string, entry T, from, to []int) (moved T, ok bool) {
	if slices.Equal(from, to) {
		return entry, true
	}
	ok = true
	m := mover{file: config, line: func(line int) int {
		if index, found := slices.BinarySearch(from, line); found {
			return to[index]
		}
		ok = false
		return line
	}}
	m.message = func(text string) string {
		if !strings.Contains(text, config+":") {
			return text
		}
		place := regexp.MustCompile(`(^|[ (])` + regexp.QuoteMeta(config) + `:\d+`)
		return place.ReplaceAllStringFunc(text, func(found string) string {
			before, number, _ := strings.Cut(found, config+":")
			line, _ := strconv.Atoi(number) // they are digits
			return before + config + ":" + strconv.Itoa(m.line(line))
		})
	}
	moved = move(m, entry)
	return moved, ok
}

// mover says what becomes of the lines of one file.
type mover struct {
	file string
	line func(int) int
	// message rewrites the text of findings and warnings. Settings have none.
	message func(string) string
}

// move returns a copy of plain data with every position in it moved, wherever a type keeps one.
func move[T any](m mover, data T) T {
	m.visit(reflect.ValueOf(&data).Elem())
	return data
}

// visit changes a value in place, after copying what it shares with others.
func (m mover) visit(value reflect.Value) {
	switch kind := value.Kind(); {
	case kind == reflect.Struct:
		m.visitStruct(value)
	case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map, value.IsNil(), isScalar(value.Type().Elem()):
	case kind == reflect.Pointer:
		value.Set(m.copyOf(value.Elem()).Addr())
	case kind == reflect.Slice:
		value.Set(reflect.AppendSlice(reflect.MakeSlice(value.Type(), 0, value.Len()), value))
		for i := range value.Len() {
			m.visit(value.Index(i))
		}
	default:
		copied := reflect.MakeMapWithSize(value.Type(), value.Len())
		for key, item := range value.Seq2() {
			copied.SetMapIndex(key, m.copyOf(item))
		}
		value.Set(copied)
	}
}

func isScalar(t reflect.Type) bool {
	return t.Kind() <= reflect.Complex128 || t.Kind() == reflect.String
}

func (m mover) copyOf(value reflect.Value) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	m.visit(copied)
	return copied
}

func (m mover) visitStruct(value reflect.Value) {
	switch known := value.Addr().Interface().(type) {
	case *diag.Position:
		if known.File == m.file && known.Line > 0 {
			known.Line = m.line(known.Line)
		}
		return
	case *model.Values:
		lines := make(map[int]int, len(known.Lines))
		for own, line := range known.Lines {
			if lines[own] = line; known.LineAt(own).File == m.file && line > 0 {
				lines[own] = m.line(line)
			}
		}
		known.Lines = lines
	case *model.Finding:
		known.Message, known.Fix = m.message(known.Message), m.message(known.Fix)
	case *diag.Error:
		known.Message, known.Fix = m.message(known.Message), m.message(known.Fix)
	case *model.Problem:
		known.Message, known.Fix = m.message(known.Message), m.message(known.Fix)
	}
	for i := range value.NumField() {
		if field := value.Field(i); field.CanSet() {
			m.visit(field)
		}
	}
}
