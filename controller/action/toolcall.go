package action

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
)

// paddedFrom is a count of fields that only a call has whose API made the model send them all.
const paddedFrom = 20

// DecodeToolCall is [Decode] for the arguments that a model gave to the tool.
//
// Under an API's strict mode a model sends every field. Null then means absent, and so does an empty value, unless it is
// the value to enter.
func DecodeToolCall(arguments []byte) (Request, error) {
	return decodeWith(arguments, func(d *decoder, fields object) (Request, error) {
		name, _ := fields["action"].(string)
		delete(fields, "action")
		d.padded = len(fields) >= paddedFrom
		request, err := d.toolCall(strings.TrimSpace(name), fields)
		request.ForModel = true
		return request, err
	})
}

func (d *decoder) toolCall(name string, fields object) (Request, error) {
	named := func(candidate string) bool { return candidate != "" && strings.EqualFold(candidate, name) }
	if spec := find(func(s *Spec) bool { return named(s.Tool) }); spec != nil {
		return d.request(spec, fields, "")
	}
	switch {
	case named("act"):
		return d.act(fields, "")
	case slices.ContainsFunc(kinds(), named): // "action": "click" has one meaning.
		fields["kind"] = name
		return d.act(fields, "")
	case named("importprofile"):
		return Request{}, Errorf(Unsupported, "importprofile is not offered; ask the person to sign in by hand, or use profile=user")
	}
	return Request{}, mustBe("action", "one of: "+strings.Join(append(namesOf(func(s *Spec) string { return s.Tool }), "act"), ", "))
}

// hasNoBlank holds the tool's fields that have no empty value, so that a model which must send them has to pick one.
var hasNoBlank = sync.OnceValue(func() map[string]bool {
	var schema Schema
	_ = json.Unmarshal(Definition().InputSchema, &schema) // It was made from one.
	names := map[string]bool{}
	for name, property := range schema.Properties {
		names[name] = property.Enum != nil || property.Type == "boolean"
	}
	return names
})
