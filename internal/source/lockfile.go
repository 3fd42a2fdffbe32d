package source

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
)

const (
	lockVersion = "1"
	lockHeader  = "# Written by render-ci. Commit it. After a merge conflict, keep both sides and run `render-ci lock`.\n"
)

// subject is what a line of the lock is about.
type subject struct {
	Kind Kind   `yaml:"kind"`
	URL  string `yaml:"url,omitempty"`
	Name string `yaml:"name,omitempty"`
	// Requested is the version, range or revision as the user wrote it.
	Requested    string `yaml:"requested,omitempty"`
	NoSubmodules bool   `yaml:"noSubmodules,omitempty"`
	// Archive is the file name of a tool's release for one platform.
	Archive string `yaml:"archive,omitempty"`
}

// pin is a line of the lock.
type pin struct {
	subject `yaml:",inline"`
	// Version is a chart's version, or a commit.
	Version string `yaml:"resolved,omitempty"`
	// SHA256 is the digest of the archive or file. That of a git tree is its treeDigest.
	SHA256 string `yaml:"sha256"`
}

type pins map[subject]pin

func (s subject) String() string {
	switch s.Kind {
	case Chart:
		return fmt.Sprintf("chart %s %s from %s", s.Name, s.Requested, s.URL)
	case Git:
		return fmt.Sprintf("git repository %s at %s", s.URL, s.Requested)
	case Tool:
		return s.Name + " " + s.Requested
	}
	return "file " + s.URL
}

func (p pin) String() string {
	if p.Version == p.Requested || p.Kind == Tool {
		return p.subject.String()
	}
	return p.subject.String() + " (" + p.shortVersion() + ")"
}

func (p pin) shortVersion() string {
	if p.Kind == Git {
		return p.Version[:7]
	}
	return p.Version
}

var unsafeInName = regexp.MustCompile(`[^\w.+-]+`)

// title names the content in a way that is safe as part of a file's name.
func (p pin) title() string {
	address, _, _ := strings.Cut(p.URL, "?")
	title := cmp.Or(path.Base(cmp.Or(p.Name, strings.TrimSuffix(address, ".git"))), "input") + "-" + p.shortVersion()
	title = strings.Trim(unsafeInName.ReplaceAllString(title, "_"), "-.")
	return title[:min(len(title), 80)]
}

func (p pin) label() string { return p.title() + "@" + p.SHA256[:12] }

func (all pins) sorted() []pin {
	key := func(p pin) []string {
		return []string{string(p.Kind), p.URL, p.Name, p.Requested, strconv.FormatBool(p.NoSubmodules), p.Archive}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b pin) int { return slices.Compare(key(a), key(b)) })
}

// format writes an input a line, with blank lines between, so that git merges changes to neighbours.
func (all pins) format() ([]byte, error) {
	text := bytes.NewBufferString(lockHeader + "version: " + lockVersion + "\ninputs:\n")
	for _, p := range all.sorted() {
		var node yaml.Node
		if err := node.Encode(p); err != nil {
			return nil, err
		}
		node.Style = yaml.FlowStyle
		for i := 1; i < len(node.Content); i += 2 {
			if value := node.Content[i]; value.Tag != "!!bool" && node.Content[i-1].Value != "kind" {
				value.Style = yaml.DoubleQuotedStyle
			}
		}
		line, err := yaml.Marshal(&node)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(text, "\n- %s", line)
	}
	return text.Bytes(), nil
}

func isHex(text string, shortest, longest int) bool {
	return len(text) >= shortest && len(text) <= longest && strings.Trim(text, "0123456789abcdef") == ""
}

func isDigest(text string) bool { return isHex(text, 64, 64) }
func isCommit(text string) bool { return isHex(text, 40, 40) }

func parseLock(text, file string) (pins, error) {
	for i, line := range strings.Split(text, "\n") {
		if strings.HasPrefix(line, "<<<<<<<") {
			return nil, diag.Errorf(diag.Position{File: file, Line: i + 1}, "the lock has a merge conflict").
				WithFix("keep the lines of both sides, remove the markers, and run `render-ci lock`")
		}
	}
	documents, err := manifest.ParseValues(text, diag.Position{File: file, Line: 1})
	if err != nil {
		return nil, err
	}
	documents = slices.DeleteFunc(documents, manifest.Value.IsNull)
	all := pins{}
	if len(documents) == 0 {
		return all, nil
	}
	root := documents[0]
	inputs, at := root.Get("inputs"), diag.Position{File: file, Line: root.Line()}
	if version := root.Get("version"); version.Exists() && version.Text() != lockVersion {
		return nil, diag.Errorf(at, "the lock's version is not %s, the one that this render-ci reads", lockVersion).WithFix("upgrade render-ci")
	} else if len(documents) > 1 || root.Len() != 2 || !version.Exists() || !inputs.Exists() || (!inputs.IsList() && !inputs.IsNull()) {
		return nil, diag.Errorf(at, "this is not a lock: it must be one document with version and a list of inputs").WithFix("restore it from git, or delete it and run `render-ci lock`")
	}
	lines := map[subject]int{}
	for _, item := range inputs.Items() {
		at.Line = item.Line()
		p, problem := parsePin(item)
		if earlier, repeated := all[p.subject]; problem == "" && repeated && earlier != p {
			problem = fmt.Sprintf("pins the same input as line %d, but differently", lines[p.subject])
		}
		if problem != "" {
			return nil, diag.Errorf(at, "this line of the lock %s", problem).WithFix("delete the line and run `render-ci lock`")
		}
		all[p.subject], lines[p.subject] = p, at.Line
	}
	return all, nil
}

// parsePin returns a line of the lock, or what is wrong with it.
func parsePin(item manifest.Value) (p pin, problem string) {
	var kind, noSubmodules string
	fields := map[string]*string{
		"kind": &kind, "url": &p.URL, "name": &p.Name, "requested": &p.Requested, "noSubmodules": &noSubmodules,
		"archive": &p.Archive, "resolved": &p.Version, "sha256": &p.SHA256,
	}
	for key, value := range item.Fields() {
		if fields[key] == nil || !value.IsScalar() {
			return p, "has a field that is unknown, or not a single value"
		}
		*fields[key] = value.Text()
	}
	p.Kind, p.NoSubmodules = Kind(kind), noSubmodules == "true"
	switch {
	case !slices.Contains([]Kind{Chart, Git, File, Tool}, p.Kind):
		return p, "has no kind that render-ci knows"
	case !isDigest(p.SHA256):
		return p, "has no valid sha256"
	case p.URL != PublicURL(p.URL):
		return p, "has credentials in its URL"
	case p.Kind == Git && !isCommit(p.Version):
		return p, "has no valid commit"
	case p.Kind == Git && isCommit(p.Requested) && p.Version != p.Requested,
		p.Kind == Chart && highest([]string{p.Version}, p.Requested) == "":
		return p, "resolves to something other than what it requests"
	}
	return p, ""
}
