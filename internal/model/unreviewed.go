package model

import (
	"cmp"
	"slices"
	"strings"
)

// Unreviewed is a changed file that a deployer could read, and that no rendered app did.
type Unreviewed struct {
	File   string  `json:"file"`
	Reason Neglect `json:"reason"`
}

// Neglect is the reason that a file was not reviewed.
type Neglect string

// The reasons.
const (
	AppFailed       Neglect = "app failed"
	Excluded        Neglect = "excluded"
	Pinned          Neglect = "its app is pinned to another revision"
	Encrypted       Neglect = "encrypted"
	OutputGone      Neglect = "no longer written"
	BaseFailed      Neglect = "drops an app that does not render on the base"
	EnvironmentGone Neglect = "removes an environment, which this run does not cover"
	GitFailed       Neglect = "git cannot list the changed files"
	NotInConfig     Neglect = "not in the config"
)

// Coverage is what some environments make of the changed files. That of several runs adds up.
type Coverage struct {
	Doubts []Doubt `json:"doubts,omitempty"`
	// Read are the changed files whose effect was shown, and Rendered the apps that front ends found and rendered.
	Read     []string `json:"read,omitempty"`
	Rendered []string `json:"rendered,omitempty"`
}

// Doubt is a file that is unreviewed unless some environment renders App or, without one, reads the file.
type Doubt struct {
	File   string  `json:"file"`
	Reason Neglect `json:"reason"`
	App    string  `json:"app,omitempty"`
}

// Add takes in another part.
func (c *Coverage) Add(other Coverage) {
	c.Doubts, c.Read = append(c.Doubts, other.Doubts...), append(c.Read, other.Read...)
	c.Rendered = append(c.Rendered, other.Rendered...)
}

// Unreviewed returns the doubts that nothing has lifted. It is empty, and not nil, if there are none.
func (c Coverage) Unreviewed() []Unreviewed {
	var lifted Lifted
	lifted.Add(c)
	files := []Unreviewed{}
	for _, doubt := range c.Doubts {
		if !lifted.Has(doubt) {
			files = append(files, Unreviewed{doubt.File, doubt.Reason})
		}
	}
	return SortUnreviewed(files)
}

// Lifted is the doubts that some coverage answers.
type Lifted struct{ files, apps map[string]bool }

// Add takes in what a coverage has read and rendered.
func (l *Lifted) Add(c Coverage) {
	if l.files == nil {
		l.files, l.apps = map[string]bool{}, map[string]bool{}
	}
	for _, name := range c.Read {
		l.files[name] = true
	}
	for _, app := range c.Rendered {
		l.apps[app] = true
	}
}

// Has reports whether a doubt's app was rendered or, if it names none, its file was read.
func (l *Lifted) Has(doubt Doubt) bool {
	if doubt.App != "" {
		return l.apps[doubt.App]
	}
	return l.files[doubt.File]
}

// HasOpenDoubts reports whether a shard leaves files for the others to account for.
func (r *Result) HasOpenDoubts() bool { return r.Coverage != nil && len(r.Coverage.Unreviewed()) > 0 }

// SortUnreviewed orders files by name, and keeps the most telling reason for each.
func SortUnreviewed(files []Unreviewed) []Unreviewed {
	rank := func(file Unreviewed) int {
		return slices.Index([]Neglect{NotInConfig, Pinned, Encrypted, Excluded, AppFailed}, file.Reason)
	}
	slices.SortStableFunc(files, func(a, b Unreviewed) int { return cmp.Or(strings.Compare(a.File, b.File), rank(b)-rank(a)) })
	return slices.CompactFunc(files, func(a, b Unreviewed) bool { return a.File == b.File })
}
