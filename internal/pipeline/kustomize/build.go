package kustomize

import (
	"errors"
	"hash/crc32"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"render-ci/internal/config"
	"render-ci/internal/diag"
	"render-ci/internal/manifest"
	"render-ci/internal/pipeline/job"
)

// unnamedMark is in the temporary name of an object with only generateName, which kustomize would refuse.
const unnamedMark = "render-ci-unnamed-"

// build runs kustomize. Where that cannot change the result it hides CRD bodies, which cost
// kustomize several times what all the rest does.
func (b builder) build(overlay *Overlay) ([]*manifest.Object, error) {
	defer func(start time.Time) { b.Timings.Kustomize += time.Since(start) }(time.Now())
	if b.allowsShortcuts() && !overlay.mayReachIntoCRDs() {
		objects, err := b.buildWith(overlay, manifest.Parser{Bodies: b.Bodies, BodyDialect: manifest.Kustomize})
		if !errors.Is(err, manifest.ErrBodyMoved) {
			return objects, err
		}
	}
	return b.buildWith(overlay, manifest.Parser{})
}

func (b builder) buildWith(overlay *Overlay, parser manifest.Parser) ([]*manifest.Object, error) {
	overlay.Inputs = slices.Clone(overlay.generated)
	fs := &overlayFS{files: b.Files, served: map[string][][]byte{}, top: overlay.Kustomizations[0].Dir()}
	if err := b.serveInputs(overlay, fs, parser); err != nil {
		return nil, err
	}
	if overlay.helmOutput == "" {
		return b.runKustomize(overlay, fs, parser.Bodies)
	}
	documents, err := b.givenTo(overlay, parser)
	if err != nil {
		return nil, err
	}
	overlay.Inputs = append(overlay.Inputs, job.ObjectsOf(documents)...)
	rounds, twinKinds, err := separateTwins(documents)
	if err != nil {
		return nil, err
	}
	var objects []*manifest.Object
	for i, round := range rounds {
		text, err := kustomizeInput(round, false)
		if err != nil {
			return nil, err
		}
		fs.served[overlay.helmOutput] = [][]byte{text}
		built, err := b.runKustomize(overlay, fs, parser.Bodies)
		if err != nil {
			return nil, err
		}
		for _, object := range built {
			if i == 0 || (slices.Contains(twinKinds, object.Kind) && !slices.ContainsFunc(objects, object.Equal)) {
				objects = append(objects, object)
			}
		}
	}
	return objects, nil
}

// serveInputs prepares every file that kustomize must not read as it is on disk.
func (b builder) serveInputs(overlay *Overlay, fs *overlayFS, parser manifest.Parser) error {
	for name, data := range overlay.rewritten {
		fs.serve(name, data)
	}
	for _, file := range overlay.resourceFiles {
		documents, err := b.ParseFile(file.name, parser)
		if err != nil {
			return err
		}
		overlay.Inputs = append(overlay.Inputs, job.ObjectsOf(documents)...)
		text, err := kustomizeInput(documents, false)
		if err != nil {
			return err
		}
		fs.serve(file.servedAs, text)
	}
	for _, name := range slices.Sorted(maps.Keys(overlay.charts)) {
		for _, releases := range overlay.charts[name] {
			var all []manifest.Parsed
			for _, release := range releases {
				documents, err := release.Parse(b.Job, parser)
				if err != nil {
					return err
				}
				all = append(all, documents...)
			}
			overlay.Inputs = append(overlay.Inputs, job.ObjectsOf(all)...)
			if b.asRealKustomize() {
				if err := checkGenerators(overlay.kustomizationIn(path.Dir(name)), job.ObjectsOf(all)); err != nil {
					return err
				}
			}
			text, err := kustomizeInput(all, b.helmOwnsNamespaces())
			if err != nil {
				return err
			}
			fs.served[name] = append(fs.served[name], text)
		}
	}
	return nil
}

// separateTwins returns the documents for each run of kustomize, which takes only one object of a
// name. Identical duplicates collapse. If hooks share ordinary objects' names, a second run has the
// hooks in their place, so that both are patched; twinKinds are the kinds of those.
func separateTwins(documents []manifest.Parsed) (rounds [][]manifest.Parsed, twinKinds []string, err error) {
	first := map[manifest.Key]*manifest.Object{}
	var unique []manifest.Parsed
	for _, document := range documents {
		if object := document.Objects[0]; !document.IsList && !object.Unnamed {
			if kept := first[object.Key()]; kept != nil && !kept.Equal(object) {
				return nil, nil, manifest.Clash(kept, object)
			} else if kept != nil {
				continue
			}
			first[object.Key()] = object
		}
		unique = append(unique, document)
	}
	var ordinary, hooks []manifest.Parsed
	for _, document := range unique {
		object := document.Objects[0]
		twin := object.Key()
		twin.Hook = !twin.Hook
		hasTwin := !document.IsList && first[twin] != nil
		if hasTwin {
			twinKinds = append(twinKinds, object.Kind)
		}
		if !hasTwin || !object.Hook {
			ordinary = append(ordinary, document)
		}
		if !hasTwin || object.Hook {
			hooks = append(hooks, document)
		}
	}
	if twinKinds == nil {
		return [][]manifest.Parsed{ordinary}, nil, nil
	}
	return [][]manifest.Parsed{ordinary, hooks}, twinKinds, nil
}

// kustomizeInput joins documents into one file. fromChart marks them as the output of helmCharts.
func kustomizeInput(documents []manifest.Parsed, fromChart bool) ([]byte, error) {
	var joined []byte
	for i, document := range documents {
		text, object := document.Text, document.Objects[0]
		if unnamed := object.Unnamed && !document.IsList; unnamed || fromChart {
			node, err := yaml.Parse(text)
			if err == nil && unnamed {
				sum := crc32.ChecksumIEEE([]byte(object.Origin.File))
				err = node.SetName(object.Name + unnamedMark + strconv.Itoa(int(sum)) + "-" + strconv.Itoa(i))
			}
			if err == nil && fromChart { // the namespace transformer then leaves it alone
				err = node.PipeE(yaml.SetAnnotation(konfig.HelmGeneratedAnnotation, "true"))
			}
			if err == nil {
				text, err = node.String()
			}
			if err != nil {
				return nil, diag.Errorf(object.Origin, "%s has metadata that kustomize cannot read", object.ID).
					WithFix("make metadata and its annotations plain maps")
			}
		}
		if i > 0 && !strings.HasPrefix(text, "---") {
			joined = append(joined, "---\n"...)
		}
		if joined = append(joined, text...); i+1 < len(documents) && !strings.HasSuffix(text, "\n") {
			joined = append(joined, '\n')
		}
	}
	return joined, nil
}

func (b builder) runKustomize(overlay *Overlay, fs *overlayFS, bodies *manifest.Bodies) ([]*manifest.Object, error) {
	fs.reads = map[string]int{}
	nodes, err := b.runInBatches(fs, overlay)
	if err != nil {
		return nil, err
	}
	root, origins := overlay.Kustomizations[0], overlay.inputOrigins()
	objects := make([]*manifest.Object, len(nodes))
	for i, node := range nodes {
		object, err := manifest.FromKustomize(node, diag.Position{File: root.Home()}, bodies)
		if err != nil {
			return nil, err
		}
		if strings.Contains(object.Name, unnamedMark) {
			object = object.With(manifest.Keys("metadata", "name"), manifest.Value{})
		}
		if slices.Contains(root.Spec.BuildMetadata, types.ManagedByLabelOption) { // the library would put our version there
			object = object.With(manifest.Keys("metadata", "labels", konfig.ManagedbyLabelKey),
				manifest.String("kustomize-v"+b.App.Tools.Kustomize.Value))
		}
		if file := origins[inputKey{object.Kind, object.Name}]; file != "" {
			object.Origin.File = file
		}
		objects[i] = overlay.withChartOrigin(object)
	}
	return objects, nil
}

type inputKey struct{ kind, name string }

// inputOrigins returns the file of each input that its kind and name single out. Where the build
// renames objects a name proves nothing, and there are none.
func (o *Overlay) inputOrigins() map[inputKey]string {
	if slices.ContainsFunc(o.Kustomizations, func(k *Kustomization) bool { return k.Spec.NamePrefix+k.Spec.NameSuffix != "" }) {
		return nil
	}
	origins := make(map[inputKey]string, len(o.Inputs))
	for _, input := range o.Inputs {
		key := inputKey{input.Kind, input.Name}
		if file, seen := origins[key]; seen && file != input.Origin.File {
			origins[key] = ""
		} else {
			origins[key] = input.Origin.File
		}
	}
	return origins
}

func (b builder) runWhole(fs *overlayFS, overlay *Overlay) ([]*yaml.RNode, error) {
	if b.App.Tools.Kustomize.Value != config.BuiltinKustomize {
		return b.runExternalKustomize(fs, overlay)
	}
	return b.runBuiltinKustomize(fs, overlay)
}

func (b builder) runBuiltinKustomize(fs *overlayFS, overlay *Overlay) ([]*yaml.RNode, error) {
	options := krusty.MakeDefaultOptions() // plugins and helm stay disabled
	if overlay.Spec.LoadAnywhere {
		options.LoadRestrictions = types.LoadRestrictionsNone
	}
	defer useSchema(overlay.schemaUse())()
	resources, err := krusty.MakeKustomizer(options).Run(fs, b.Files.Abs(overlay.Kustomizations[0].Dir()))
	if err != nil {
		return nil, overlay.buildError(fs, err.Error(), b.Files.Dir)
	}
	nodes := make([]*yaml.RNode, resources.Size())
	for i, resource := range resources.Resources() {
		nodes[i] = &resource.RNode
	}
	return nodes, nil
}
