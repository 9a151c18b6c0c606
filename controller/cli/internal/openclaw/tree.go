package openclaw

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// tree is OpenClaw's settings, whose shape is OpenClaw's to decide.
type tree = map[string]any

// at returns nil for a key that is not set.
func at(root tree, path ...string) (value any) {
	value = root
	for _, key := range path {
		section, _ := value.(tree)
		value = section[key]
	}
	return value
}

// with returns a copy of root in which a key has the value, or for nil is not set.
func with(root tree, path []string, value any) tree {
	if value == nil && at(root, path...) == nil {
		return root
	}
	if len(path) > 1 {
		section, _ := root[path[0]].(tree)
		value = with(section, path[1:], value)
	}
	changed := tree{}
	maps.Copy(changed, root)
	if changed[path[0]] = value; value == nil {
		delete(changed, path[0])
	}
	return changed
}

// patchBetween is the JSON merge patch that turns from into to.
func patchBetween(from, to tree) tree {
	patch := tree{}
	for key := range from {
		if to[key] == nil && from[key] != nil {
			patch[key] = nil
		}
	}
	for key, value := range to {
		before, wasSection := from[key].(tree)
		switch after, isSection := value.(tree); {
		case reflect.DeepEqual(from[key], value):
		case wasSection && isSection:
			patch[key] = patchBetween(before, after)
		default:
			patch[key] = value
		}
	}
	return patch
}

// change is one edit of OpenClaw's settings, with what it takes to undo it.
type change struct {
	Path   []string `json:"path"`
	Before any      `json:"before"`
	After  any      `json:"after"`
	// Item is set if the change adds it to a list.
	Item string `json:"item,omitempty"`
	// Sections counts those on the path that were there before.
	Sections int `json:"sections"`

	why string
}

func newChange(root tree, path []string, after any, why string) change {
	c := change{Path: path, Before: at(root, path...), After: after, why: why}
	for c.Sections < len(path)-1 && at(root, path[:c.Sections+1]...) != nil {
		c.Sections++
	}
	return c
}

// newAddition sets a list to base and one more item.
func newAddition(root tree, path []string, base []any, item, why string) change {
	c := newChange(root, path, append(slices.Clone(base), item), why)
	c.Item = item
	return c
}

func (c change) key() string { return strings.Join(c.Path, ".") }

func (c change) String() string {
	show := func(value any) string {
		if value == nil {
			return "unset"
		}
		text, _ := json.Marshal(value) // It was read as JSON.
		return string(text)
	}
	return fmt.Sprintf("%s: %s -> %s", c.key(), show(c.Before), show(c.After))
}

func applied(root tree, changes []change) tree {
	for _, c := range changes {
		root = with(root, c.Path, c.After)
	}
	return root
}

// undone takes the changes back, last first. It keeps what has been edited since, and names those keys.
func undone(root tree, changes []change) (_ tree, kept []string) {
	for _, c := range slices.Backward(changes) {
		now := at(root, c.Path...)
		list, isList := now.([]any)
		switch {
		case reflect.DeepEqual(now, c.After), slices.Equal(c.Path, entryPath):
			root = with(root, c.Path, c.Before)
		case c.Item != "" && isList:
			root = with(root, c.Path, slices.DeleteFunc(slices.Clone(list), func(item any) bool { return item == c.Item }))
		case !reflect.DeepEqual(now, c.Before):
			kept = append(kept, c.key())
		}
	}
	for _, c := range slices.Backward(changes) {
		for depth := len(c.Path) - 1; depth > c.Sections; depth-- {
			if section, isSection := at(root, c.Path[:depth]...).(tree); isSection && len(section) == 0 {
				root = with(root, c.Path[:depth], nil)
			}
		}
	}
	return root, kept
}
