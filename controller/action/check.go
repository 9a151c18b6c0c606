package action

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Limits of a field that states none.
const (
	maxStringBytes = MaxRequestBytes
	maxListItems   = 1000
	maxRefBytes    = 512
)

// Check validates a request. It returns a copy in which Params is a value, refs are bare, and each enumerated value
// is spelled as declared.
func (r Request) Check() (Request, error) {
	var steps int
	return r.check("", 0, &steps)
}

func (r Request) check(path string, depth int, steps *int) (Request, error) {
	given := reflect.Indirect(reflect.ValueOf(r.Params))
	if !given.IsValid() || r.Spec() == nil {
		return Request{}, Errorf(InvalidRequest, "%sParams must be one of package action's parameter types, such as action.Snapshot{}", path)
	}
	params := reflect.New(given.Type()).Elem()
	params.Set(given)
	for _, value := range []reflect.Value{reflect.ValueOf(&r).Elem(), params} {
		if err := checkStruct(value, path); err != nil {
			return Request{}, err
		}
	}
	if r.Params = params.Interface().(Params); r.ForModel {
		r.Params = forModel(params)
	}
	if batch, ok := r.Params.(Batch); ok {
		return r, checkSteps(batch.Actions, path, depth+1, steps)
	}
	if params, ok := r.Params.(interface{ check() error }); ok {
		if err := params.check(); err != nil {
			failure := AsError(err)
			failure.Message = path + r.Spec().Name + ": " + failure.Message
			return Request{}, failure
		}
	}
	return r, nil
}

func checkSteps(batch []Step, path string, depth int, steps *int) error {
	if depth > MaxBatchDepth {
		return errBatchDepth()
	}
	if *steps += len(batch); *steps > MaxBatchSteps {
		return Errorf(InvalidRequest, "a batch holds at most %d actions, nested ones included; split it", MaxBatchSteps)
	}
	for i, step := range batch {
		path := fmt.Sprintf("%sactions[%d].", path, i)
		checked, err := Request(step).check(path, depth, steps)
		switch {
		case err != nil:
			return err
		case checked.Spec().Kind == "":
			return Errorf(KindRequired, "%skind must be one of: %s", path, strings.Join(kinds(), ", "))
		case checked.Target != "" || checked.Node != "" || checked.Profile != "":
			return Errorf(InvalidRequest, "%starget, node and profile belong on the batch, not on a step", path)
		}
		batch[i] = Step(checked)
	}
	return nil
}

func checkStruct(value reflect.Value, path string) error {
	for _, field := range FieldsOf(value.Type()) {
		inner := value.FieldByIndex(field.index)
		if inner.IsZero() || inner.Kind() == reflect.Slice && inner.Len() == 0 {
			if field.nonEmpty {
				return missing(field, path)
			}
			continue
		}
		if err := checkValue(field, reflect.Indirect(inner), path+field.Name); err != nil {
			return err
		}
	}
	return nil
}

func checkValue(field Field, value reflect.Value, name string) error {
	switch value.Kind() {
	case reflect.String:
		return checkString(field, value, name)
	case reflect.Int:
		return checkNumber(field, float64(value.Int()), name)
	case reflect.Float64:
		return checkNumber(field, value.Float(), name)
	case reflect.Struct:
		return checkStruct(value, name+".")
	case reflect.Map, reflect.Slice:
		if limit := field.limit(maxListItems); value.Len() > limit {
			return mustBe(name, fmt.Sprintf("at most %d items long", limit))
		}
	}
	if value.Kind() != reflect.Slice {
		return nil
	}
	// The items are about to be rewritten, and the caller still holds the list.
	value.Set(reflect.AppendSlice(reflect.Zero(value.Type()), value))
	field.Max = nil
	for i := range value.Len() {
		if err := checkValue(field, value.Index(i), fmt.Sprintf("%s[%d]", name, i)); err != nil {
			return err
		}
	}
	return nil
}

func (f Field) limit(otherwise int) int {
	if f.Max == nil {
		return otherwise
	}
	return int(*f.Max)
}

func checkString(field Field, value reflect.Value, name string) error {
	text := value.String()
	if limit := field.limit(maxStringBytes); len(text) > limit {
		return mustBe(name, fmt.Sprintf("at most %d bytes long", limit))
	}
	switch {
	case field.ref:
		ref := strings.TrimPrefix(strings.TrimPrefix(strings.Trim(text, "[] \t\n"), "@"), "ref=")
		if ref == "" || len(ref) > maxRefBytes {
			return mustBe(name, `a ref from a snapshot, such as e5, or a role and a name, such as button "Save"`)
		}
		value.SetString(ref)
	case field.Enum != nil:
		i := slices.IndexFunc(field.Enum, func(allowed string) bool { return strings.EqualFold(allowed, strings.TrimSpace(text)) })
		if i < 0 {
			return mustBe(name, "one of: "+strings.Join(field.Enum, ", "))
		}
		value.SetString(field.Enum[i])
	}
	return nil
}

func checkNumber(field Field, number float64, name string) error {
	tooLow, tooHigh := field.Min != nil && number < *field.Min, field.Max != nil && number > *field.Max
	if !tooLow && !tooHigh && !math.IsNaN(number) && !math.IsInf(number, 0) {
		return nil
	}
	allowed := "a number"
	if field.Min != nil {
		allowed += " from " + strconv.FormatFloat(*field.Min, 'f', -1, 64)
	}
	if field.Max != nil {
		allowed += " up to " + strconv.FormatFloat(*field.Max, 'f', -1, 64)
	}
	return mustBe(name, allowed)
}

func mustBe(name, allowed string) error {
	return Errorf(InvalidRequest, "%s must be %s", name, allowed)
}

func missing(field Field, path string) error {
	message := path + field.Name + " is required"
	if field.Enum != nil {
		message += ", one of: " + strings.Join(field.Enum, ", ")
	} else if field.Help != "" {
		message += " (" + field.Help + ")"
	}
	return Errorf(InvalidRequest, "%s", message)
}

// oneOf requires at least one of two fields.
func oneOf(name, value, otherName, otherValue string) error {
	if value == "" && otherValue == "" {
		return Errorf(InvalidRequest, "%s or %s is required; a snapshot gives the refs", name, otherName)
	}
	return nil
}

func errBatchDepth() error {
	return Errorf(InvalidRequest, "batches nest at most %d deep; flatten them", MaxBatchDepth)
}
