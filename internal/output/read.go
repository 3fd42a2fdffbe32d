package output

import (
	"slices"
	"strings"

	"render-ci/internal/config"
	"render-ci/internal/manifest"
	"render-ci/internal/once"
)

// Reader reads rendered files, on disk or in a commit.
type Reader struct {
	Layout
	// Below returns the files in an environment's directory that a layout could have put there.
	Below func(environment string) ([]string, error)
	// Text returns a file's text, or "" if there is none.
	Text   func(name string) (string, error)
	Bodies *manifest.Bodies
}

// Objects returns those in an environment's files. An entry whose text is that of an object in known
// is that object, and is not parsed: comparing two outputs costs only what differs between them.
func (r Reader) Objects(environment string, known []*manifest.Object) ([]*manifest.Object, error) {
	objects, _, err := r.ObjectsAndCopies(environment, known)
	return objects, err
}

// ObjectsAndCopies is Objects, and returns too the copies in other apps' directories.
func (r Reader) ObjectsAndCopies(environment string, known []*manifest.Object) (objects, copies []*manifest.Object, _ error) {
	// An object with a shared body has no whole text to look up. There are few, so its length will do.
	byText, byLength := make(map[string][]*manifest.Object, len(known)), map[int][]*manifest.Object{}
	for _, object := range known {
		if pieces := object.Pieces(); pieces[1] == "" {
			byText[pieces[0]] = append(byText[pieces[0]], object)
		} else {
			byLength[object.Size()] = append(byLength[object.Size()], object)
		}
	}
	return r.read(environment, func(e entry) ([]*manifest.Object, error) {
		candidates := slices.Concat(byLength[len(e.Text)], byText[e.Text])
		if index := slices.IndexFunc(candidates, e.is); index >= 0 {
			return candidates[index : index+1], nil
		}
		return r.parse(e)
	})
}

// OfKinds returns at least the objects that have the kind of one of ids, and spares parsing most others.
func (r Reader) OfKinds(environment string, ids []manifest.ID) ([]*manifest.Object, error) {
	objects, _, err := r.read(environment, func(e entry) ([]*manifest.Object, error) {
		isCRD := strings.HasPrefix(e.Text, "apiVersion: apiextensions.k8s.io/")
		if !slices.ContainsFunc(ids, func(id manifest.ID) bool { return (!isCRD || id.IsCRD()) && strings.Contains(e.Text, id.Kind) }) {
			return nil, nil
		}
		return r.parse(e)
	})
	return objects, err
}

// read takes the files of any layout, so that changing it loses nothing. An object that an earlier file has too is a copy.
func (r Reader) read(environment string,
	objectsOf func(entry) ([]*manifest.Object, error)) (all, copies []*manifest.Object, _ error) {
	below, err := r.Below(environment)
	if err != nil {
		return nil, nil, err
	}
	names := append(r.flatNames(environment), below...)
	if r.Layout.Layout != config.ByEnvironment {
		names = append(below, r.flatNames(environment)...)
	}
	inFile := map[manifest.Key]string{}
	for _, name := range names {
		text, err := r.Text(name)
		if err != nil {
			return nil, nil, err
		} else if !r.IsFlat(name) && !IsRendered(text) {
			continue
		}
		for _, parse := range once.Ahead(entriesOf(text, name), objectsOf) {
			objects, err := parse()
			if err != nil {
				return nil, nil, err
			}
			for _, object := range objects {
				if first, seen := inFile[object.Key()]; !seen || first == name || object.Unnamed {
					inFile[object.Key()], all = name, append(all, object)
				} else {
					copies = append(copies, object)
				}
			}
		}
	}
	return all, copies, nil
}

func (r Reader) parse(e entry) ([]*manifest.Object, error) {
	parsed, err := manifest.Parser{Bodies: r.Bodies}.Parse(e.Document)
	for _, object := range parsed.Objects {
		object.App = e.App
	}
	return parsed.Objects, err
}

// is reports whether an object of the entry's length has its app and text.
func (e entry) is(object *manifest.Object) bool {
	pieces := object.Pieces()
	return object.App == e.App && strings.HasPrefix(e.Text, pieces[0]) && strings.HasPrefix(e.Text[len(pieces[0]):], pieces[1]) &&
		strings.HasSuffix(e.Text, pieces[2])
}
