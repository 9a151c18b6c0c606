package config

import (
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/docker/go-units"
)

// field describes a struct field that has a key. Its tags are:
//
//	key:"name,option"  the key, with at most one of the options below
//	was:"name"         the key's older name
type field struct {
	index  int
	key    string
	was    string
	option string
}

const (
	optionShared  = "shared"  // the section also holds keys of OpenClaw's that are not ours
	optionPath    = "path"    // ~ expands, and a relative path starts at the file
	optionProgram = "program" // a path, or a bare name to find on PATH
	optionSecret  = "secret"  // the values are hidden in output
)

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for i := range t.NumField() {
		tag := t.Field(i).Tag
		if key, option, _ := strings.Cut(tag.Get("key"), ","); key != "" {
			fields = append(fields, field{index: i, key: key, was: tag.Get("was"), option: option})
		}
	}
	return fields
}

// decoder lays parsed files over settings. It never writes into a map, slice
// or pointer that is already there, so a shallow copy of a section is safe.
type decoder struct {
	variables variables
	home      string
	ownFile   string
	origins   map[string]string // the file that last set each key
	unset     map[string]string // for a key, a variable in its value that is not set
	problems  problemList
	warnings  problemList
}

func (d *decoder) decode(n node, into reflect.Value, key, option string) {
	if n.file == "" {
		return
	}
	if n.value == nil {
		d.problems.add(n.file, key, "is null; give it a value, or remove it")
		return
	}
	d.origins[key] = n.file
	switch target := into.Addr().Interface().(type) {
	case *URL:
		d.url(n, target, key)
	case *Secret:
		d.secret(n, target, key)
	case *Size:
		d.size(n, target, key)
	case *Ulimit:
		d.ulimit(n, target, key)
	case *map[string]Agent:
		// Agents start from the final defaults, so decodeAgents reads them last.
		d.object(n, key)
	default:
		d.decodeKind(n, into, key, option)
	}
}

func (d *decoder) decodeKind(n node, into reflect.Value, key, option string) {
	switch into.Kind() {
	case reflect.Struct:
		d.section(n, into, key, option)
	case reflect.Map:
		d.table(n, into, key)
	case reflect.Slice:
		d.list(n, into, key, option)
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(n, into.Elem(), key, option)
	case reflect.String:
		if text, ok := d.text(n, key); ok {
			if option == optionPath || option == optionProgram && strings.ContainsAny(text, `/\`) {
				text = absolutePath(strings.TrimSpace(text), d.home, filepath.Dir(n.file))
			}
			into.SetString(text)
		}
	case reflect.Bool:
		if b, ok := n.value.(bool); ok {
			into.SetBool(b)
		} else {
			d.mismatch(n, key, "true or false")
		}
	case reflect.Float64:
		if f, ok := n.value.(float64); ok && !math.IsInf(f, 0) && !math.IsNaN(f) {
			into.SetFloat(f)
		} else {
			d.mismatch(n, key, "a number")
		}
	default:
		if i, ok := wholeNumber(n); ok {
			into.SetInt(i)
		} else {
			d.mismatch(n, key, "a whole number")
		}
	}
}

func (d *decoder) section(n node, into reflect.Value, key, option string) {
	members := d.object(n, key)
	var known []string
	for _, f := range fieldsOf(into.Type()) {
		known = append(known, f.key)
		path, target := joinKey(key, f.key), into.Field(f.index)
		if f.was != "" {
			known = append(known, f.was)
			d.decode(members[f.was], target, joinKey(key, f.was), f.option)
		}
		d.decode(members[f.key], target, path, f.option)
	}
	for _, name := range members.keys() {
		if !slices.Contains(known, name) {
			d.unknown(members[name], into.Type(), key, name, known, option == optionShared)
		}
	}
}

func (d *decoder) table(n node, into reflect.Value, key string) {
	merged := reflect.MakeMap(into.Type())
	for name, value := range into.Seq2() {
		merged.SetMapIndex(name, value)
	}
	members := d.object(n, key)
	for _, name := range members.keys() {
		entry := reflect.New(into.Type().Elem()).Elem()
		if earlier := merged.MapIndex(reflect.ValueOf(name)); earlier.IsValid() {
			entry.Set(earlier)
		}
		d.decode(members[name], entry, joinKey(key, name), "")
		merged.SetMapIndex(reflect.ValueOf(name), entry)
	}
	into.Set(merged)
}

func (d *decoder) list(n node, into reflect.Value, key, option string) {
	items, ok := n.value.([]node)
	if !ok {
		d.mismatch(n, key, "a list in [ ]")
		return
	}
	list := reflect.MakeSlice(into.Type(), len(items), len(items))
	for i, item := range items {
		d.decode(item, list.Index(i), fmt.Sprintf("%s[%d]", key, i), option)
	}
	into.Set(list)
}

func (d *decoder) object(n node, key string) object {
	members, ok := n.value.(object)
	if !ok {
		d.mismatch(n, key, "an object in { }")
	}
	return members
}

func (d *decoder) text(n node, key string) (string, bool) {
	text, ok := n.value.(string)
	if !ok {
		d.mismatch(n, key, "text in quotes")
		return "", false
	}
	written := text
	text, unset := d.variables.expand(text)
	if strings.ContainsRune(written, unicode.ReplacementChar) {
		d.problems.add(n.file, key, "has bytes that are not UTF-8; save the file as UTF-8")
	} else if strings.ContainsRune(text, unicode.ReplacementChar) {
		d.problems.add(n.file, key, "has a variable with bytes that are not UTF-8; save .env as UTF-8")
	}
	delete(d.unset, key)
	for _, name := range unset {
		d.unset[key] = name
		d.warnings.add(n.file, key, "the variable %s is not set, so ${%s} stays as written", name, name)
	}
	return text, true
}

func (d *decoder) url(n node, into *URL, key string) {
	text, ok := d.text(n, key)
	if text = strings.TrimSpace(text); !ok || text == "" {
		*into = URL{}
		return
	}
	var err error
	if *into, err = ParseURL(text); err == nil {
		return
	}
	if _, unset := d.variables.expand(n.value.(string)); unset != nil {
		d.problems.add(n.file, key, "is not a URL, because the variable %s is not set", unset[0])
		return
	}
	d.problems.add(n.file, key, "is %v", err)
}

// secret takes text, or OpenClaw's reference to a variable. A secret that
// cannot be resolved is dropped: left as written, anyone could guess it.
func (d *decoder) secret(n node, into *Secret, key string) {
	text, ok := n.value.(string)
	if _, isReference := n.value.(object); isReference {
		name, _ := n.at("id").value.(string)
		if n.at("source").value != "env" || !reference.MatchString("${"+name+"}") {
			d.warnings.add(n.file, key, `ignored: of secret references, only {source: "env", id: "NAME"} is read`)
			return
		}
		text = "${" + name + "}"
	} else if !ok {
		d.mismatch(n, key, "text in quotes")
		return
	}
	text, unset := d.variables.expand(text)
	if unset != nil {
		d.warnings.add(n.file, key, "ignored: the variable %s is not set", unset[0])
		text = ""
	}
	*into = Secret(strings.TrimSpace(text))
}

func (d *decoder) size(n node, into *Size, key string) {
	size, ok := wholeNumber(n)
	if _, isText := n.value.(string); isText {
		text, _ := d.text(n, key)
		if text = strings.TrimSpace(text); strings.HasSuffix(text, "i") {
			text += "B" // Kubernetes writes 2Gi
		}
		var err error
		size, err = units.RAMInBytes(text)
		ok = err == nil || text == "-1" // with an error, the size is -1
	}
	if !ok {
		d.problems.add(n.file, key, `must be a number of bytes, or a size such as "512m" or "2g"`)
		return
	}
	*into = Size(size)
}

func (d *decoder) ulimit(n node, into *Ulimit, key string) {
	*into = Ulimit{}
	if members, ok := n.value.(object); ok {
		d.section(n, reflect.ValueOf(into).Elem(), key, "")
		if members["soft"].value == nil {
			into.Soft = into.Hard
		} else if members["hard"].value == nil {
			into.Hard = into.Soft
		}
		return
	}
	if limit, ok := wholeNumber(n); ok {
		*into = Ulimit{Soft: limit, Hard: limit}
		return
	}
	text, _ := n.value.(string)
	text, _ = d.variables.expand(text)
	soft, hard, both := strings.Cut(text, ":")
	if !both {
		hard = soft
	}
	var softErr, hardErr error
	into.Soft, softErr = strconv.ParseInt(soft, 10, 64)
	into.Hard, hardErr = strconv.ParseInt(hard, 10, 64)
	if softErr != nil || hardErr != nil {
		d.problems.add(n.file, key, `must be a number, "soft:hard", or {soft: N, hard: N}`)
	}
}

func wholeNumber(n node) (int64, bool) {
	f, ok := n.value.(float64)
	return int64(f), ok && f == math.Trunc(f) && math.Abs(f) <= 1<<53
}

// mismatch names the kind of value that it found, never text, which may be secret.
func (d *decoder) mismatch(n node, key, want string) {
	found := "a number"
	switch value := n.value.(type) {
	case object:
		found = "an object"
	case []node:
		found = "a list"
	case string:
		found = "text in quotes"
	case bool:
		found = strconv.FormatBool(value)
	case float64:
		if strings.Contains(want, "number") {
			found = fmt.Sprint(value)
		}
	}
	d.problems.add(n.file, key, "must be %s, not %s", want, found)
}

func joinKey(parent, name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) || name == "" {
		name = strconv.Quote(name)
	}
	if parent == "" {
		return name
	}
	return parent + "." + name
}
