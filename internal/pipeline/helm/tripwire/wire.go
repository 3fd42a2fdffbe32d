// Package tripwire runs a chart with its unpredictable template functions under control.
//
// A template function cannot tell where it was called from, and Helm 3 has no way to replace one, but lookup
// calls into Go. So each such call is rewritten, in a copy of the templates, into a method call on what lookup
// returns. The method notes that the call ran, and answers with a stand-in that a Script chooses. If no call had
// more than one possible answer, the output is exactly what the unedited templates give.
//
// Helm 4 can replace functions, so there an Observer first sees whether any such call runs at all.
package tripwire

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template/parse"

	"render-ci/internal/diag"
)

// Cause is what makes a function's result vary.
type Cause uint8

// The causes.
const (
	Randomness Cause = iota + 1
	Clock
	MapOrder
)

// function is how the calls of a template function are wired.
type function struct {
	// method is the wire's method that takes the function's place.
	method string
	// cause is 0 for a function that is wired only to be seen, or to accept stand-ins.
	cause Cause
}

var functions = map[string]function{
	"randAlphaNum": {"Draw", Randomness}, "randAlpha": {"Draw", Randomness}, "randAscii": {"Draw", Randomness},
	"randNumeric": {"Draw", Randomness}, "randBytes": {"Draw", Randomness}, "randInt": {"Draw", Randomness},
	"uuidv4": {"Draw", Randomness}, "shuffle": {"Draw", Randomness},
	"bcrypt": {"Draw", Randomness}, "htpasswd": {"Draw", Randomness}, "encryptAES": {"Draw", Randomness},
	"genPrivateKey": {"Draw", Randomness}, "genCA": {"Draw", Randomness}, "genCAWithKey": {"Draw", Randomness},
	"genSelfSignedCert": {"Draw", Randomness}, "genSelfSignedCertWithKey": {"Draw", Randomness},
	"genSignedCert": {"Draw", Randomness}, "genSignedCertWithKey": {"Draw", Randomness},

	"now": {"Now", Clock}, "ago": {"Ago", Clock}, "durationRound": {"DurationRound", Clock},
	"date": {"Date", Clock}, "dateInZone": {"DateInZone", Clock}, "date_in_zone": {"DateInZone", Clock},
	"htmlDate": {"HTMLDate", Clock}, "htmlDateInZone": {"HTMLDateInZone", Clock},

	"keys": {"Keys", MapOrder}, "values": {"Values", MapOrder},
	"AsConfig": {"Files", MapOrder}, "AsSecrets": {"Files", MapOrder},
	"toYaml": {"ToYAML", MapOrder}, "YAML": {"Document", MapOrder},

	"buildCustomCert": {method: "BuildCustomCert"}, "lookup": {method: "Lookup"}, "tpl": {method: "Text"},
}

// settled are the functions that are wired in a real run too: those that write YAML, tpl for the calls in its text,
// and lookup because it carries the wires.
var settled = []string{"toYaml", "YAML", "AsConfig", "AsSecrets", "tpl", "lookup"}

// isOfOperand reports whether Helm has the function as a method, which the wire's method stands before.
func (f function) isOfOperand() bool { return f.method == "Files" || f.method == "Document" }

// Call is one place where a template calls a function.
type Call struct {
	Function string
	// At is the call's line or, for a call in text that was given to tpl, the line of the tpl.
	At diag.Position
	// Helper names the define that holds that line, if one does.
	Helper string
	// InText is set for a call in text that was given to tpl. It is the rest of the call's action,
	// and may be part of a secret value.
	InText string
	// Kind is what a lookup asks for, if the template spells it out.
	Kind string

	offset int
}

// Cause returns what makes the call's result vary.
func (c Call) Cause() Cause { return functions[c.Function].cause }

// Template is a template's text with its calls wired.
type Template struct {
	name  string
	text  []byte
	calls []Call
}

// Wire rewrites a template. name is its file, and unique in the chart. It returns nil if there is
// nothing to rewrite, as for text that does not parse: the engine will say why.
// isReal is the run's IsReal.
func Wire(name, text string, isReal bool) *Template {
	if !mayHaveCalls(text) {
		return nil
	}
	tree, trees := parse.New(name), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", trees); err != nil {
		return nil
	}
	r := &rewriter{name: name, source: text, isReal: isReal}
	for _, helper := range slices.Sorted(maps.Keys(trees)) {
		if r.helper = helper; helper == name {
			r.helper = ""
		}
		r.visit(trees[helper].Root)
	}
	if len(r.edits) == 0 {
		return nil
	}
	slices.SortStableFunc(r.edits, func(a, b edit) int { return a.start - b.start })
	wired, done := make([]byte, 0, len(text)+64*len(r.edits)), 0
	for _, edit := range r.edits {
		wired, done = append(append(wired, text[done:edit.start]...), edit.text...), edit.end
	}
	return &Template{name, append(wired, text[done:]...), r.calls}
}

// VaryingCalls returns the calls in a template that may vary, whether or not they would run.
func VaryingCalls(name, text string) []Call {
	template := Wire(name, text, false)
	if template == nil {
		return nil
	}
	return slices.DeleteFunc(template.calls, func(call Call) bool {
		return call.Cause() == 0 || call.Function == "toYaml" || call.Function == "YAML" // every chart has it, and it seldom varies
	})
}

// mayHaveCalls spares most templates a parse.
func mayHaveCalls(text string) bool {
	start := strings.Index(text, "{{")
	if start < 0 {
		return false
	}
	for end := start; end < len(text); end++ {
		if c := text[end] | 0x20; ('a' <= c && c <= 'z') || text[end] == '_' || text[end] == '4' {
			continue
		}
		if _, wired := functions[text[start:end]]; wired {
			return true
		}
		start = end + 1
	}
	return false
}

type edit struct {
	start, end int
	text       string
}

// rewriter edits the source and does not print the tree, so that all else stays byte for byte.
type rewriter struct {
	name, source, helper string
	isReal               bool
	edits                []edit
	calls                []Call
}

func (r *rewriter) visit(node parse.Node) {
	switch node := node.(type) {
	case *parse.ListNode:
		for i := 0; node != nil && i < len(node.Nodes); i++ {
			r.visit(node.Nodes[i])
		}
	case *parse.IfNode:
		r.branch(&node.BranchNode)
	case *parse.WithNode:
		r.branch(&node.BranchNode)
	case *parse.RangeNode:
		r.branch(&node.BranchNode)
	case *parse.ActionNode:
		r.pipe(node.Pipe, false)
	case *parse.TemplateNode:
		r.pipe(node.Pipe, false)
	case *parse.PipeNode:
		r.pipe(node, false)
	case *parse.IdentifierNode:
		r.identifier(node, nil)
	case *parse.ChainNode:
		if pipe, parenthesised := node.Node.(*parse.PipeNode); parenthesised {
			r.operandMethod(strings.LastIndexByte(r.source[:pipe.Pos], '('), node.Field)
		}
		r.visit(node.Node)
	case *parse.FieldNode: // the position of a chain of names is that of its second
		if len(node.Ident) > 1 {
			r.operandMethod(int(node.Pos)-len(node.Ident[0])-1, node.Ident)
		} else {
			r.operandMethod(int(node.Pos), node.Ident)
		}
	case *parse.VariableNode:
		r.operandMethod(int(node.Pos)-len(node.Ident[0]), node.Ident)
	}
}

func (r *rewriter) branch(node *parse.BranchNode) {
	r.pipe(node.Pipe, false)
	r.visit(node.List)
	r.visit(node.ElseList)
}

// pipe visits a pipeline. anyOrder says that the order of the list it yields makes no difference.
func (r *rewriter) pipe(pipe *parse.PipeNode, anyOrder bool) {
	if pipe == nil {
		return
	}
	anyOrder = anyOrder && len(pipe.Decl) == 0
	for i, command := range slices.Backward(pipe.Cmds) {
		name := ""
		if identifier, isCall := command.Args[0].(*parse.IdentifierNode); !isCall {
			r.visit(command.Args[0])
		} else if name = identifier.Ident; !anyOrder || (name != "keys" && name != "values") {
			r.identifier(identifier, command.Args[1:])
		}
		// From here on it is about the command's last argument, which the command before it may supply.
		switch name {
		case "sortAlpha", "len", "empty", "has", "mustHas":
			anyOrder = true
		case "uniq", "mustUniq", "compact", "mustCompact", "toStrings":
		default:
			anyOrder = false
		}
		for at, argument := range command.Args[1:] {
			if inner, isPipe := argument.(*parse.PipeNode); isPipe {
				r.pipe(inner, anyOrder && i == 0 && at == len(command.Args)-2)
			} else {
				r.visit(argument)
			}
		}
	}
}

// function returns how a name is wired, if it is.
func (r *rewriter) function(name string) function {
	if r.isReal && !slices.Contains(settled, name) {
		return function{}
	}
	return functions[name]
}

func (r *rewriter) identifier(node *parse.IdentifierNode, arguments []parse.Node) {
	start, end := int(node.Pos), int(node.Pos)+len(node.Ident)
	switch function := r.function(node.Ident); {
	case function.method == "", function.isOfOperand():
	case node.Ident != "tpl":
		r.edits = append(r.edits, edit{start, end, r.add(node.Ident, start)})
		if node.Ident == "lookup" && len(arguments) > 1 {
			if kind, literal := arguments[1].(*parse.StringNode); literal {
				r.calls[len(r.calls)-1].Kind = kind.Text
			}
		}
	case len(arguments) > 0: // tpl stays, and its text is wired on the way in
		after := operandEnd(r.source, end)
		r.edits = append(r.edits, edit{end, end, " (" + r.add("tpl", start)}, edit{after, after, ")"})
	}
}

// operandMethod wires an operand such as (.Files.Glob "a/**").AsConfig or .Values.YAML, which begins at start.
func (r *rewriter) operandMethod(start int, names []string) {
	name := names[len(names)-1]
	if !r.function(name).isOfOperand() {
		return
	}
	dot := operandEnd(r.source, start) - len(name) - 1
	opening := "(" + r.add(name, dot) + " "
	if dot == start {
		opening += "."
	}
	r.edits = append(r.edits, edit{start, start, opening}, edit{dot, dot, ")"})
}

// add notes a call, and returns the expression for its wire's method.
func (r *rewriter) add(name string, offset int) string {
	at := diag.Position{File: r.name, Line: 1 + strings.Count(r.source[:offset], "\n")}
	r.calls = append(r.calls, Call{Function: name, At: at, Helper: r.helper, offset: offset})
	return fmt.Sprintf(`(lookup %q "%d" "" "-").wire.%s`, r.name, len(r.calls)-1, functions[name].method)
}

// operandEnd returns the end of the first operand at or after start. Parse trees hold only beginnings.
func operandEnd(source string, start int) int {
	const space = " \t\r\n"
	at := len(source) - len(strings.TrimLeft(source[start:], space))
	for depth := 0; at < len(source); at++ {
		switch c := source[at]; {
		case c == '"', c == '\'', c == '`':
			for at++; source[at] != c; at++ {
				if source[at] == '\\' && c != '`' {
					at++
				}
			}
		case c == '(':
			depth++
		case depth > 0 && c == ')':
			depth--
		case depth == 0 && strings.IndexByte(space+"|)}", c) >= 0:
			return at
		}
	}
	return at
}
