package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"render-ci/internal/diag"
)

// alternatives is implemented by a format type that may be written in several ways.
// It returns the type to check a node of the given kind against.
type alternatives interface {
	shapeFor(kind yaml.Kind) reflect.Type
}

// checkShape reports the first place where node does not fit the format type shape.
// name is the dotted path of keys so far, and oneOf the words that a scalar may be.
func (l *loader) checkShape(node *yaml.Node, shape reflect.Type, name, oneOf string) error {
	if node.Tag == nullTag {
		return nil
	}
	if shape.Kind() == reflect.Pointer {
		shape = shape.Elem()
	}
	if several, ok := reflect.Zero(shape).Interface().(alternatives); ok {
		shape = several.shapeFor(node.Kind)
	}
	want, wanted := yaml.MappingNode, "a map of keys and values"
	switch {
	case shape == reflect.TypeFor[text]():
		want, wanted = yaml.ScalarNode, "a single value"
	case shape.Kind() == reflect.Bool:
		want, wanted = yaml.ScalarNode, "true or false"
	case shape.Kind() == reflect.Slice:
		want, wanted = yaml.SequenceNode, "a list, such as [a, b]"
	}
	if node.Kind != want || (shape.Kind() == reflect.Bool && node.Decode(new(bool)) != nil) {
		return diag.Errorf(l.at(node.Line), "%s has the wrong type", cmp.Or(name, "the config")).WithFix("make it %s", wanted)
	}
	switch {
	case want == yaml.ScalarNode:
		if words := strings.Fields(oneOf); len(words) > 0 && !slices.Contains(words, node.Value) {
			return diag.Errorf(l.at(node.Line), "%s cannot be %q", name, node.Value).WithFix("%s", diag.Suggest(node.Value, words))
		}
	case want == yaml.SequenceNode:
		for _, item := range node.Content {
			if item.Tag == nullTag {
				return diag.Errorf(l.at(item.Line), "%s has an empty item", name).WithFix("fill it in or remove it")
			}
			if err := l.checkShape(item, shape.Elem(), name, oneOf); err != nil {
				return err
			}
		}
	case shape != reflect.TypeFor[freeMap]():
		return l.checkKeys(node, shape, name, oneOf)
	}
	return nil
}

func (l *loader) checkKeys(node *yaml.Node, shape reflect.Type, name, oneOf string) error {
	for key, value := range fields(node) {
		keyName := strings.TrimPrefix(name+"."+key.Value, ".")
		if shape.Kind() == reflect.Map {
			if err := l.checkShape(value, shape.Elem(), keyName, oneOf); err != nil {
				return err
			}
			continue
		}
		valid, known := keysOf(shape)
		index := slices.Index(valid, key.Value)
		if index < 0 {
			return diag.Errorf(l.at(key.Line), "unknown key %q in %s", key.Value, cmp.Or(name, "the config")).
				WithFix("%s", diag.Suggest(key.Value, valid))
		}
		if err := l.checkShape(value, known[index].Type, keyName, known[index].Tag.Get("oneOf")); err != nil {
			return err
		}
	}
	return nil
}

// keysOf returns the keys of a format struct, those of inlined structs included, and their fields.
func keysOf(shape reflect.Type) (keys []string, known []reflect.StructField) {
	for field := range shape.Fields() {
		switch tag := field.Tag.Get("yaml"); tag {
		case "":
		case ",inline":
			innerKeys, innerFields := keysOf(field.Type)
			keys, known = append(keys, innerKeys...), append(known, innerFields...)
		default:
			keys, known = append(keys, tag), append(known, field)
		}
	}
	return keys, known
}
