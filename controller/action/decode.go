package action

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// MaxRequestBytes bounds the JSON of one request.
const MaxRequestBytes = 1 << 20

// Decode reads the flat JSON object of the named action's fields, the common ones included, and checks it.
//
// It accepts slips that have one meaning: a number or boolean sent as a string, a list or object sent as JSON text,
// one item for a list, a ref written @e5 or [ref=e5], and null or an empty string for a field that is not used.
func Decode(name string, data []byte) (Request, error) {
	spec := Lookup(name)
	if spec == nil {
		return Request{}, Errorf(InvalidRequest, "there is no action %.40q", name)
	}
	return decodeWith(data, func(d *decoder, fields object) (Request, error) { return d.request(spec, fields, "") })
}

// DecodeAct is [Decode] for the action that the object's "kind" names.
func DecodeAct(data []byte) (Request, error) {
	return decodeWith(data, func(d *decoder, fields object) (Request, error) { return d.act(fields, "") })
}

// object is a JSON object at the edge. Decoding removes each field that it uses.
type object = map[string]any

type decoder struct {
	depth   int
	ignored []string
	// padded is set for a call whose model had to send every field.
	padded bool
}

func decodeWith(data []byte, read func(*decoder, object) (Request, error)) (Request, error) {
	if len(data) > MaxRequestBytes {
		return Request{}, Errorf(TooLarge, "the request is over %d bytes; send less at once", MaxRequestBytes)
	}
	fields := object{}
	if len(bytes.TrimSpace(data)) > 0 {
		value, err := parseJSON(string(data))
		if err != nil {
			return Request{}, Errorf(InvalidRequest, "the request is not valid JSON: %w", err)
		}
		if value != nil {
			if fields, err = asObject(value, "the request"); err != nil {
				return Request{}, err
			}
		}
	}
	var d decoder
	request, err := read(&d, fields)
	if err != nil {
		return Request{}, err
	}
	request.Ignored = d.ignored
	return request.Check()
}

func parseJSON(text string) (any, error) {
	parser := json.NewDecoder(strings.NewReader(text))
	parser.UseNumber()
	var value any
	if err := parser.Decode(&value); err != nil {
		return nil, err
	}
	if _, err := parser.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the value")
	}
	return value, nil
}

func (d *decoder) act(fields object, path string) (Request, error) {
	if nested := fields["request"]; !isBlank(nested) {
		inner, err := asObject(nested, path+"request")
		if err != nil {
			return Request{}, err
		}
		for name, value := range inner {
			if !isPadding(value) || isBlank(fields[name]) && value != nil {
				fields[name] = value
			}
		}
	}
	delete(fields, "request")
	kind, _ := fields["kind"].(string)
	delete(fields, "kind")
	spec := find(func(s *Spec) bool { return s.Kind != "" && strings.EqualFold(s.Kind, kind) })
	if spec == nil {
		return Request{}, Errorf(KindRequired, "%skind must be one of: %s", path, strings.Join(kinds(), ", "))
	}
	return d.request(spec, fields, path)
}

func kinds() []string { return namesOf(func(s *Spec) string { return s.Kind }) }

func (d *decoder) request(spec *Spec, fields object, path string) (Request, error) {
	var request Request
	// Each request is judged by its own unused fields, however many earlier steps had.
	earlier := d.ignored
	d.ignored = nil
	if err := d.fill(reflect.ValueOf(&request).Elem(), fields, path); err != nil {
		return Request{}, err
	}
	params := reflect.New(spec.Params).Elem()
	if err := d.fill(params, fields, path); err != nil {
		return Request{}, err
	}
	// Dropping a selector would act on something other than what the caller meant.
	if spec.Kind != "" && !isBlank(fields["selector"]) {
		return Request{}, Errorf(SelectorUnsupported, "%s%s takes no selector; take a snapshot and use refs", path, spec.Kind)
	}
	d.noteUnused(fields, path)
	request.Params = params.Interface().(Params)
	err := checkErasure(request, d.ignored, path)
	d.ignored = append(earlier, d.ignored[:min(len(d.ignored), maxIgnored-len(earlier))]...)
	return request, err
}

const maxIgnored = 10

func (d *decoder) noteUnused(fields object, path string) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !isPadding(fields[name]) && (!d.padded || !hasNoBlank()[name]) && len(d.ignored) < maxIgnored {
			d.ignored = append(d.ignored, fmt.Sprintf("%s%.40s", path, name))
		}
	}
}

// isPadding is true of what a model sends for a field that it does not use: nothing, zero, or a list or object of those.
func isPadding(value any) bool {
	says := func(inner any) bool { return !isPadding(inner) }
	switch value := value.(type) {
	case []any:
		return !slices.ContainsFunc(value, says)
	case object:
		return !slices.ContainsFunc(slices.Collect(maps.Values(value)), says)
	case json.Number:
		number, err := value.Float64()
		return err == nil && number == 0
	default:
		return value == nil || value == "" || value == false
	}
}

func isBlank(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case object:
		return len(value) == 0
	default:
		return value == nil || value == ""
	}
}

func (d *decoder) fill(into reflect.Value, fields object, path string) error {
	for _, field := range FieldsOf(into.Type()) {
		value := fields[field.Name]
		if alias, ok := fields[field.toolName]; ok && isBlank(value) {
			value = alias
		}
		delete(fields, field.Name)
		delete(fields, field.toolName)
		if !field.Required && d.isUnused(field, value) {
			continue
		}
		if value == nil || value == "" && field.Type.Kind() != reflect.String {
			if field.Required {
				return missing(field, path)
			}
			continue
		}
		if err := d.assign(into.FieldByIndex(field.index), value, path+field.Name); err != nil {
			return err
		}
	}
	return nil
}

// isUnused is true of a list with only empty items and, where the model had to send it, of zero for an optional number.
func (d *decoder) isUnused(field Field, value any) bool {
	if items, isList := value.([]any); isList {
		return !slices.ContainsFunc(items, func(item any) bool { return !isBlank(item) })
	}
	return d.padded && field.Type == reflect.TypeFor[*float64]() && isPadding(value)
}

// assign never repeats a value in an error, because it may be a secret.
func (d *decoder) assign(into reflect.Value, value any, name string) error {
	text, isScalar := scalarText(value)
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.assign(into.Elem(), value, name)
	case reflect.String:
		if !isScalar {
			return mustBe(name, "a string")
		}
		into.SetString(text)
	case reflect.Bool:
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "true", "1", "yes", "on":
			into.SetBool(true)
		case "false", "0", "no", "off":
		default:
			return mustBe(name, "true or false")
		}
	case reflect.Int, reflect.Float64:
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		switch {
		case err != nil || math.IsNaN(number) || math.IsInf(number, 0):
			return mustBe(name, "a number")
		case into.CanFloat():
			into.SetFloat(number)
		case number != math.Trunc(number) || math.Abs(number) > math.MaxInt32:
			return mustBe(name, "a whole number, at most 2147483647")
		default:
			into.SetInt(int64(number))
		}
	case reflect.Slice:
		return d.assignList(into, value, name)
	default:
		fields, err := asObject(value, name)
		if err != nil {
			return err
		}
		return d.assignObject(into, fields, name+".")
	}
	return nil
}

func (d *decoder) assignList(into reflect.Value, value any, name string) error {
	if text, ok := value.(string); ok && strings.HasPrefix(strings.TrimSpace(text), "[") {
		if parsed, err := parseJSON(text); err == nil {
			value = parsed
		} else if into.Type().Elem().Kind() != reflect.String {
			return Errorf(InvalidRequest, "%s is not valid JSON: %w", name, err)
		}
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.assign(into.Index(i), item, fmt.Sprintf("%s[%d]", name, i)); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) assignObject(into reflect.Value, fields object, path string) error {
	switch into := into.Addr().Interface().(type) {
	case *Step:
		if d.depth++; d.depth > MaxBatchDepth {
			return errBatchDepth()
		}
		request, err := d.act(fields, path)
		d.depth--
		*into = Step(request)
		return err
	case *map[string]string:
		*into = make(map[string]string, len(fields))
		for key, value := range fields {
			text, isScalar := scalarText(value)
			if !isScalar {
				return mustBe(fmt.Sprintf("%s%.40s", path, key), "a string")
			}
			(*into)[key] = text
		}
		return nil
	}
	err := d.fill(into, fields, path)
	d.noteUnused(fields, path)
	return err
}

func scalarText(value any) (text string, isScalar bool) {
	switch value.(type) {
	case string, bool, json.Number:
		return fmt.Sprint(value), true
	default:
		return "", false
	}
}

func asObject(value any, name string) (object, error) {
	if text, ok := value.(string); ok {
		value, _ = parseJSON(text)
	}
	fields, ok := value.(object)
	if !ok {
		return nil, mustBe(name, "a JSON object")
	}
	return fields, nil
}
