package action

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// Named is an element as a snapshot's line names it, such as button "Save". It may stand wherever a ref does.
// A star in Name stands for any text.
type Named struct{ Role, Name string }

// The second form is Playwright's, which many models know.
var namedForm = regexp.MustCompile(`^(?:([A-Za-z-]+) +|role=([A-Za-z-]+)\[name=)(".*"|'.*')\]?$`)

// ParseNamed reads a ref that is a role and a quoted name.
func ParseNamed(ref string) (_ Named, ok bool) {
	parts := namedForm.FindStringSubmatch(ref)
	if parts == nil {
		return Named{}, false
	}
	name, err := strconv.Unquote(parts[3])
	if err != nil {
		name = parts[3][1 : len(parts[3])-1]
	}
	return Named{strings.ToLower(parts[1] + parts[2]), name}, true
}

// NamesItsElements reports whether the step has elements, and names each by role and name, so that it suits a new page.
func (s Step) NamesItsElements() bool {
	if batch, ok := s.Params.(Batch); ok {
		return len(batch.Actions) > 0 && batch.Actions[0].NamesItsElements()
	}
	named, other := 0, 0
	params := reflect.New(reflect.TypeOf(s.Params))
	params.Elem().Set(reflect.ValueOf(s.Params))
	walkStructs(params, func(value reflect.Value) {
		for _, field := range FieldsOf(value.Type()) {
			if text := value.FieldByIndex(field.index); (field.ref || field.Name == "selector") && text.String() != "" {
				if _, ok := ParseNamed(text.String()); ok {
					named++
				} else {
					other++
				}
			}
		}
	})
	return named > 0 && other == 0
}
