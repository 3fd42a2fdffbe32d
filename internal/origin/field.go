package origin

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"render-ci/internal/manifest"
)

// field is a scalar, or with asKey the name, of a rendered field whose origin is sought.
type field struct {
	object *manifest.Object
	// path picks list items by position.
	path  manifest.Path
	asKey bool
	// decoded is set when text is what the field's base64 stands for.
	decoded bool
	text    string
	// from and end bound the part of text that matters.
	from, end int

	// claims are the places that are being tried, and proved those whose mark reached the field.
	claims *claimSet
	proved []piece
}

// claimSet is shared by the fields that have the same text, as a thousand images tagged latest do.
type claimSet struct{ bySite map[site]claim }

// piece is a claim that a probe has borne out, and the part of the field's text that it gave.
type piece struct {
	claim
	fieldFrom, fieldEnd int
}

// newField returns nil if the object has no such field.
func newField(object *manifest.Object, path manifest.Path, asKey bool) *field {
	f := &field{object: object, asKey: asKey}
	value := object.Head()
	for _, step := range path {
		next := value.At(manifest.Path{step})
		if !next.Exists() {
			return nil
		}
		if !step.IsItem() {
			f.path = f.path.Key(step.Key)
		}
		for i, item := range value.Items() {
			if item == next {
				f.path = f.path.Index(i)
				break
			}
		}
		value = next
	}
	if f.text = value.Text(); asKey {
		f.text = path.LastKey()
	}
	f.end = len(f.text)
	return f
}

// inPlainText returns the field as the text that a template or generator encoded, or nil if it is not base64.
func (f *field) inPlainText() *field {
	if f.asKey || (!f.object.Is("", "Secret") && !strings.HasPrefix(f.text, "LS0tLS1CRUdJTi")) { // "-----BEGIN"
		return nil
	}
	text, err := base64.StdEncoding.DecodeString(f.text)
	if err != nil || len(text) == 0 || !utf8.Valid(text) {
		return nil
	}
	return &field{object: f.object, path: f.path, decoded: true, text: string(text), end: len(text)}
}

func (f *field) isBoolean() bool {
	return !f.asKey && (f.text == "true" || f.text == "false")
}

// rendering is the objects of a probe, by the identity that they would have without marks.
type rendering struct {
	marks   marks
	objects map[manifest.Key][]*manifest.Object
	// byFile is for an object whose name is a digest of what was marked.
	byFile map[kindInFile][]*manifest.Object
}

type kindInFile struct{ kind, file string }

func newRendering(objects []*manifest.Object, m marks) *rendering {
	r := &rendering{m, map[manifest.Key][]*manifest.Object{}, map[kindInFile][]*manifest.Object{}}
	for _, object := range objects {
		key, place := r.identity(object), kindInFile{object.Kind, object.Origin.File}
		r.objects[key], r.byFile[place] = append(r.objects[key], object), append(r.byFile[place], object)
	}
	return r
}

func (r *rendering) identity(object *manifest.Object) manifest.Key {
	key := object.Key()
	key.Name, _ = manifest.CutHashSuffix(object.ID)
	key.Name, _ = r.marks.remove(key.Name)
	key.Namespace, _ = r.marks.remove(key.Namespace)
	return key
}

// counterpart returns what became of an object of the original rendering, or nil if that is not certain.
func (r *rendering) counterpart(object *manifest.Object, original *rendering) *manifest.Object {
	key, place := original.identity(object), kindInFile{object.Kind, object.Origin.File}
	switch {
	case len(original.objects[key]) == 1 && len(r.objects[key]) == 1:
		return r.objects[key][0]
	case len(original.byFile[place]) == 1 && len(r.byFile[place]) == 1:
		return r.byFile[place][0]
	}
	return nil
}

// read returns the field's text in another rendering of its object. Lists on the way must have the items
// that they had: a mark in a merge key makes a patch add an item instead of changing one.
func (f *field) read(object *manifest.Object, m marks) (text string, found bool) {
	if object == nil {
		return "", false
	}
	was, is := f.object.Head(), object.Head()
	for i, step := range f.path {
		isName := f.asKey && i == len(f.path)-1
		if (step.IsItem() || isName) && was.Len() != is.Len() {
			return "", false
		}
		if isName {
			for key := range is.Fields() {
				if plain, _ := m.remove(key); plain == f.text {
					return key, true
				}
			}
			return "", false
		}
		was, is = was.At(manifest.Path{step}), is.At(manifest.Path{step})
		if name, _ := m.remove(is.Get("name").Text()); step.IsItem() && name != was.Get("name").Text() {
			return "", false
		}
	}
	if f.decoded {
		decoded, err := base64.StdEncoding.DecodeString(is.Text())
		return string(decoded), err == nil
	}
	return is.Text(), is.IsScalar()
}

// observe returns the claims whose marks are in the part of the field that matters. The probe is
// disturbed, and proves nothing, if the field differs in anything but marks.
func (f *field) observe(object *manifest.Object, m marks) (pieces []piece, disturbed bool) {
	text, found := f.read(object, m)
	plain, seen := m.remove(text)
	if !found || plain != f.text {
		return nil, true
	}
	for _, s := range seen {
		if c, claimed := f.claims.bySite[s.site]; claimed && s.end > f.from && s.end <= f.end {
			pieces = append(pieces, piece{c, max(0, s.end-(c.end-c.from)), s.end})
		}
	}
	return pieces, false
}

// sitesOf returns the sites that any of the fields claim.
func sitesOf(fields []*field) []site {
	var sites []site
	for set := range claimSetsOf(fields) {
		sites = slices.AppendSeq(sites, maps.Keys(set.bySite))
	}
	slices.SortFunc(sites, compareSites)
	return slices.Compact(sites)
}

func claimSetsOf(fields []*field) map[*claimSet]bool {
	sets := map[*claimSet]bool{}
	for _, f := range fields {
		sets[f.claims] = true
	}
	return sets
}

// leavesOf returns the paths of the scalars at and below a path.
func leavesOf(object *manifest.Object, path manifest.Path) []manifest.Path {
	var leaves []manifest.Path
	object.Head().At(path).Walk(func(below manifest.Path, value manifest.Value) bool {
		if value.Text() != "" && !isSharedBody(object, value) {
			leaves = append(leaves, slices.Concat(path, below))
		}
		return true
	})
	return leaves
}

// isSharedBody reports whether a value is the placeholder for a CRD's versions.
func isSharedBody(object *manifest.Object, value manifest.Value) bool {
	return object.IsCRD() && value.IsString() && value == object.Head().Get("spec", "versions")
}
