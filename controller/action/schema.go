package action

import (
	"encoding/json"
	"reflect"
	"slices"
	"time"
)

// Schema is the part of JSON Schema that describes this package's types.
type Schema struct {
	Type                 string             `json:"type,omitempty"`
	Format               string             `json:"format,omitempty"`
	Description          string             `json:"description,omitempty"`
	Enum                 []string           `json:"enum,omitempty"`
	Minimum              *float64           `json:"minimum,omitempty"`
	Maximum              *float64           `json:"maximum,omitempty"`
	Items                *Schema            `json:"items,omitempty"`
	Properties           map[string]*Schema `json:"properties,omitempty"`
	AdditionalProperties *Schema            `json:"additionalProperties,omitempty"`
	Required             []string           `json:"required,omitempty"`
}

// SchemaOf describes a parameter or reply type.
func SchemaOf(t reflect.Type) *Schema { return typeSchema(t, false) }

// fieldSchema leaves out, for the tool, what a model does not need: errors state the bounds.
func fieldSchema(field Field, forTool bool) *Schema {
	schema := typeSchema(field.Type, forTool)
	schema.Description = field.Help
	switch schema.Type {
	case "array":
		schema.Items.Enum = slices.Clone(field.Enum)
	case "string":
		schema.Enum = slices.Clone(field.Enum)
		if forTool && len(field.Enum) == 1 { // A model that must send every field would have no other choice.
			schema.Enum, schema.Description = nil, field.Enum[0]+": "+field.Help
		}
	case "integer", "number":
		if !forTool {
			schema.Minimum, schema.Maximum = field.Min, field.Max
		}
	}
	return schema
}

func typeSchema(t reflect.Type, forTool bool) *Schema {
	switch t {
	case reflect.TypeFor[time.Time]():
		return &Schema{Type: "string", Format: "date-time"}
	case reflect.TypeFor[json.RawMessage]():
		return &Schema{}
	case reflect.TypeFor[Step](): // The tool adds the fields of each kind.
		return &Schema{Type: "object", Properties: map[string]*Schema{"kind": {Type: "string"}}, Required: []string{"kind"}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return typeSchema(t.Elem(), forTool)
	case reflect.String:
		return &Schema{Type: "string"}
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.Float64:
		return &Schema{Type: "number"}
	case reflect.Slice:
		return &Schema{Type: "array", Items: typeSchema(t.Elem(), forTool)}
	case reflect.Map:
		return &Schema{Type: "object", AdditionalProperties: typeSchema(t.Elem(), forTool)}
	case reflect.Struct:
		schema := &Schema{Type: "object", Properties: map[string]*Schema{}}
		for _, field := range FieldsOf(t) {
			if forTool && field.toolName == "-" {
				continue
			}
			schema.Properties[field.Name] = fieldSchema(field, forTool)
			if field.Required {
				schema.Required = append(schema.Required, field.Name)
			}
		}
		return schema
	default:
		return &Schema{Type: "integer"}
	}
}

func objectSchema(required string) *Schema {
	return &Schema{Type: "object", Required: []string{required}, Properties: map[string]*Schema{}}
}

// joinedWith is for a field that actions share. It keeps the first description, and allows the values of all.
func (s *Schema) joinedWith(other *Schema) *Schema {
	switch {
	case s == nil:
		return other
	case s.Enum == nil || other.Enum == nil:
		s.Enum = nil
	default:
		s.Enum = append(s.Enum, slices.DeleteFunc(other.Enum, func(value string) bool { return slices.Contains(s.Enum, value) })...)
	}
	return s
}

// bare strips a schema to its names and types.
func (s *Schema) bare() *Schema {
	if s != nil {
		s.Description, s.Enum, s.Items = "", nil, s.Items.bare()
		for _, property := range s.Properties {
			property.bare()
		}
	}
	return s
}
