package kustomize

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"render-ci/internal/diag"
	"render-ci/internal/manifest"
)

// Kustomize goes through its whole list of objects for each one of them. A large overlay is therefore built in batches,
// each with all that could bear on its objects; influence.go says what that is.
const (
	batchSize = 40
	// fewestToBatch is where the time that batches save begins to pay for their number.
	fewestToBatch = 3 * batchSize
)

// resource is a kustomization or a resource file, as kustomize is served it.
type resource struct {
	name string
	// A file has documents, and a kustomization the rest. entries are what its resources lead to.
	documents  []*document
	spec       *types.Kustomization
	entries    []*resource
	components []*resource
	// isKept says that every batch lists it, even one with none of its documents.
	isKept bool
}

// document is one object of a resource file.
type document struct {
	text string
	node *yaml.RNode
	file *resource
}

// resourceTree is all that a build reads objects from.
type resourceTree struct {
	builder
	fs        *overlayFS
	dirs      map[string]*Kustomization
	resources map[string]*resource
	documents []*document
}

// runInBatches gives the objects of runWhole, in another order. Where batches are not certain to, or one
// of them fails, it is that.
func (b builder) runInBatches(fs *overlayFS, overlay *Overlay) ([]*yaml.RNode, error) {
	if len(overlay.Inputs) >= fewestToBatch && b.allowsShortcuts() && overlay.treatsObjectsApart() {
		if nodes, ok := b.buildBatches(fs, overlay); ok {
			return nodes, nil
		} else if err := b.Context.Err(); err != nil {
			return nil, err
		}
	}
	return b.runWhole(fs, overlay)
}

func (b builder) buildBatches(fs *overlayFS, overlay *Overlay) (nodes []*yaml.RNode, ok bool) {
	tree := &resourceTree{builder: b, fs: fs, dirs: map[string]*Kustomization{}, resources: map[string]*resource{}}
	for _, k := range overlay.Kustomizations {
		tree.dirs[k.Dir()] = k
	}
	root := tree.read(".", b.Files.Abs(overlay.Kustomizations[0].Dir()))
	if root == nil || tree.readsResourcesAsFiles(overlay) {
		return nil, false
	}
	batches := tree.batches(overlay)
	built := map[manifest.ID]*yaml.RNode{}
	for _, batch := range batches {
		own := &overlayFS{files: fs.files, served: maps.Clone(fs.served), reads: map[string]int{}, top: fs.top}
		root.serve(own, batch)
		results, err := b.runWhole(own, overlay)
		if err != nil || b.Context.Err() != nil {
			return nil, false
		}
		for _, node := range results {
			id := manifest.ID{APIVersion: node.GetApiVersion(), Kind: node.GetKind(), Namespace: node.GetNamespace(), Name: node.GetName()}
			if earlier := built[id]; earlier == nil {
				built[id], nodes = node, append(nodes, node)
			} else if !sameNode(earlier.YNode(), node.YNode()) {
				return nil, false
			}
		}
	}
	return nodes, len(batches) > 0
}

func sameNode(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && a.Tag == b.Tag && slices.EqualFunc(a.Content, b.Content, sameNode)
}

// read returns what an entry of the kustomization in a directory leads to, or nil if that cannot be taken apart.
func (t *resourceTree) read(dir, entry string) *resource {
	if !filepath.IsAbs(entry) {
		entry = filepath.Join(t.Files.Abs(dir), entry)
	}
	_, name, err := t.fs.stat(entry)
	k := t.dirs[name]
	if k != nil {
		name = k.File
	}
	if known := t.resources[name]; known != nil || err != nil || len(t.fs.served[name]) != 1 {
		return known
	}
	s, text := &resource{name: name}, t.fs.served[name][0]
	if (k != nil && !t.readKustomization(s, k, text)) || (k == nil && !t.readFile(s, string(text))) {
		return nil
	}
	t.resources[name] = s
	return s
}

func (t *resourceTree) readKustomization(s *resource, k *Kustomization, text []byte) bool {
	s.spec = &types.Kustomization{}
	if s.spec.Unmarshal(text) != nil {
		return false
	}
	s.spec.Resources, s.spec.Bases = slices.Concat(s.spec.Resources, s.spec.Bases), nil //nolint:staticcheck // still in use
	for _, entry := range s.spec.Resources {
		s.entries = append(s.entries, t.read(k.Dir(), entry))
	}
	for _, entry := range s.spec.Components {
		s.components = append(s.components, t.read(k.Dir(), entry))
	}
	if slices.Contains(s.entries, nil) || slices.Contains(s.components, nil) {
		return false
	}
	s.isKept = len(s.entries) == 0 || len(s.components)+len(s.spec.ConfigMapGenerator)+len(s.spec.SecretGenerator) > 0 ||
		slices.ContainsFunc(s.entries, func(entry *resource) bool { return entry.isKept })
	return true
}

func (t *resourceTree) readFile(s *resource, text string) bool {
	for _, part := range manifest.Split(text, diag.Position{}) {
		node, err := yaml.Parse(part.Text)
		if err != nil || node.YNode().Kind != yaml.MappingNode || node.Field("items") != nil || node.GetName() == "" ||
			strings.Contains(part.Text, internalPrefix) {
			return false
		}
		s.documents = append(s.documents, &document{part.Text, node, s})
	}
	s.isKept, t.documents = len(s.documents) == 0, append(t.documents, s.documents...)
	return true
}

// readsResourcesAsFiles reports whether a generator takes a file that batches would cut short.
func (t *resourceTree) readsResourcesAsFiles(overlay *Overlay) bool {
	for _, k := range overlay.Kustomizations {
		s := t.resources[k.File]
		if s == nil {
			return true
		}
		var refs []string
		for _, generator := range s.spec.ConfigMapGenerator {
			refs = slices.Concat(refs, generator.FileSources, generator.EnvSources, []string{generator.EnvSource})
		}
		for _, generator := range s.spec.SecretGenerator {
			refs = slices.Concat(refs, generator.FileSources, generator.EnvSources, []string{generator.EnvSource})
		}
		for _, ref := range refs {
			name := t.Files.Join(k.Dir(), ref[strings.LastIndex(ref, "=")+1:])
			if _, name, _ = t.fs.stat(t.Files.Abs(name)); t.resources[name] != nil { // the build reports what is missing
				return true
			}
		}
	}
	return false
}

// serve makes a resource hold only the documents of a batch, and reports whether the batch needs it.
func (s *resource) serve(fs *overlayFS, batch map[*document]bool) (needed bool) {
	if s.spec == nil {
		var text []byte
		for _, d := range s.documents {
			if batch[d] {
				if !strings.HasPrefix(d.text, "---") {
					text = append(text, "---\n"...)
				}
				// Only the last can lack the line break, which may be a part of its last value.
				text = append(text, d.text...)
			}
		}
		fs.served[s.name] = [][]byte{text}
		return s.isKept || len(text) > 0
	}
	spec := *s.spec
	spec.Resources = nil
	for i, entry := range s.entries {
		if entry.serve(fs, batch) {
			spec.Resources = append(spec.Resources, s.spec.Resources[i])
		}
	}
	if needed = s.isKept || len(spec.Resources) > 0; len(spec.Resources) == 0 && len(s.entries) > 0 {
		spec.Resources = s.spec.Resources[:1] // kustomize refuses an empty kustomization
	}
	for _, component := range s.components {
		component.serve(fs, batch)
	}
	text, _ := json.Marshal(spec) // the scan has done the same
	fs.served[s.name] = [][]byte{text}
	return needed
}
