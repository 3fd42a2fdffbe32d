// Package diag holds the two things every message is made of: a position in a
// user's file, and an error that carries one along with the next step.
package diag

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Position names a file, relative to the config's directory, and a line. Line is 0 when unknown.
type Position struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Error is a problem with the user's input.
type Error struct {
	At      Position
	Message string
	Fix     string
}

// Errorf returns an error located at a position.
func Errorf(at Position, format string, args ...any) *Error {
	return &Error{At: at, Message: fmt.Sprintf(format, args...)}
}

// WithFix sets the next step.
func (e *Error) WithFix(format string, args ...any) *Error {
	e.Fix = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	text := e.Message
	if e.At.File != "" {
		text = e.At.String() + ": " + text
	}
	if e.Fix != "" {
		text += "; " + e.Fix
	}
	return text
}

// Locate gives err the position at, unless it has one already.
func Locate(err error, at Position) *Error {
	located, ok := errors.AsType[*Error](err)
	if !ok {
		return &Error{At: at, Message: err.Error()}
	}
	if located.At.File != "" {
		return located
	}
	return &Error{At: at, Message: located.Message, Fix: located.Fix}
}

var (
	yamlLine = regexp.MustCompile(`(?s)^.*?\bline (\d+): `)
	// The YAML libraries quote input in these places, and input may be a secret.
	yamlQuotation = regexp.MustCompile("(?s) `.*`| '.*'( referenced| value contains)|(map key): .*|(key: ).*")
)

// YAML turns a parser's error into a located one that quotes no input.
// start is the position of the first line that the parser saw.
func YAML(start Position, err error) *Error {
	message := err.Error()
	at := Position{File: start.File}
	if match := yamlLine.FindStringSubmatch(message); match != nil {
		line, _ := strconv.Atoi(match[1])
		at.Line = line + max(start.Line, 1) - 1
		message = message[len(match[0]):]
	}
	message = strings.TrimPrefix(message, "error converting YAML to JSON: ")
	message = yamlQuotation.ReplaceAllString(strings.TrimPrefix(message, "yaml: "), "$1$2$3")
	fix := "correct the YAML at or just above that line"
	switch {
	case strings.Contains(message, "tab character"), strings.Contains(message, "cannot start any token"):
		fix = "indent with spaces, not tabs, and quote values that start with @, % or a backtick"
	case strings.Contains(message, "unknown anchor"):
		fix = "define the anchor first, or quote a value that starts with *"
	case strings.Contains(message, "UTF-8"), strings.Contains(message, "control characters"):
		fix = "save the file as UTF-8 text, without control characters"
	case strings.Contains(message, "mapping values are not allowed"):
		fix = "look at or above this place for a wrong indent, an unquoted \": \", or a no-break space or ``` line pasted from a web page"
	case at.Line == 0:
		fix = "correct the YAML"
	}
	return Errorf(at, "invalid YAML: %s", message).WithFix("%s", fix)
}

// Nearest returns the candidate most like name, or "" when there are none.
func Nearest(name string, candidates []string) string {
	best, bestDistance := "", 0
	for _, candidate := range candidates {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if best == "" || distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// Suggest words the next step for a name that is not among the valid ones.
func Suggest(name string, valid []string) string {
	const longestList = 12
	if len(valid) == 0 {
		return "remove it"
	}
	suggestion := fmt.Sprintf("did you mean %q?", Nearest(name, valid))
	if len(valid) > 1 && len(valid) <= longestList {
		suggestion += " Valid: " + strings.Join(valid, ", ")
	}
	return suggestion
}
