package httpapi

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
	"github.com/sandboxbrowser/sandbox-browser/internal/version"
)

// document is an OpenAPI 3.1 description.
type document struct {
	OpenAPI    string                           `json:"openapi"`
	Info       map[string]string                `json:"info"`
	Paths      map[string]map[string]*operation `json:"paths"`
	Components struct {
		Schemas         map[string]*action.Schema    `json:"schemas"`
		SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
	} `json:"components"`
	Security []map[string][]string `json:"security"`
}

type operation struct {
	ID         string           `json:"operationId"`
	Summary    string           `json:"summary"`
	Parameters []parameter      `json:"parameters,omitempty"`
	Body       *content         `json:"requestBody,omitempty"`
	Responses  map[int]*content `json:"responses"`
}

type parameter struct {
	Name     string         `json:"name"`
	In       string         `json:"in"`
	Required bool           `json:"required,omitempty"`
	Schema   *action.Schema `json:"schema"`
}

type content struct {
	Description string           `json:"description"`
	Media       map[string]media `json:"content"`
}

type media struct {
	Schema schemaRef `json:"schema"`
}

// schemaRef is a schema, a reference to one, or a list of alternatives.
type schemaRef struct {
	*action.Schema
	Ref   string      `json:"$ref,omitempty"`
	AnyOf []schemaRef `json:"anyOf,omitempty"`
}

func buildOpenAPI() *document {
	d := &document{
		OpenAPI:  "3.1.0",
		Info:     map[string]string{"title": "sandbox-browser", "version": version.String()},
		Paths:    map[string]map[string]*operation{},
		Security: []map[string][]string{{"bearer": {}}},
	}
	d.Components.SecuritySchemes = map[string]map[string]string{"bearer": {"type": "http", "scheme": "bearer"}}
	d.Components.Schemas = map[string]*action.Schema{"Failure": schemaFor[wire.Failure]()}
	var acts, actReplies schemaRef
	for _, spec := range action.Specs() {
		reply := d.define(spec.Reply.Name(), replySchema(spec))
		if spec.HTTP != "" {
			d.addAction(spec, reply)
		}
		if spec.Kind != "" {
			fields := requestSchema(spec)
			fields.Description = spec.Help
			fields.Properties["kind"] = &action.Schema{Type: "string", Enum: []string{spec.Kind}}
			fields.Required = append(fields.Required, "kind")
			acts.AnyOf = append(acts.AnyOf, d.define(spec.Params.Name(), fields))
			if !slices.ContainsFunc(actReplies.AnyOf, func(c schemaRef) bool { return c.Ref == reply.Ref }) {
				actReplies.AnyOf = append(actReplies.AnyOf, reply)
			}
		}
	}
	d.add("POST /act", "act", "Act on the page", asJSON("The act", acts), asJSON("What followed", actReplies))
	d.addNonActionRoutes()
	return d
}

func (d *document) addNonActionRoutes() {
	anyObject := schemaRef{Schema: &action.Schema{Type: "object"}}
	bytes := &content{Description: "The file", Media: map[string]media{"application/octet-stream": {schemaRef{Schema: &action.Schema{Type: "string", Format: "binary"}}}}}
	d.add("GET /tool", "defineTool", "Get the tool's definition, to give to a model", nil, asJSON("Its name, description and inputSchema", anyObject))
	d.add("POST /tool", "callTool", "Run a model's call of the tool", asJSON("The model's arguments", anyObject), asJSON("What to show the model", schemaRef{Schema: schemaFor[toolReply]()}))
	d.add("POST /actions/{action}", "callByName", "Run any action by its name", asJSON("The action's fields", anyObject), asJSON("The action's result", anyObject)).
		require("action", "path", "The action's name")
	d.add("GET /files", "fetchFile", "Fetch one of the caller's files", nil, bytes).require("path", "query", "The path that a result gave")
	d.add("POST /files", "sendFile", "Put a file in the caller's uploads folder", bytes, asJSON("Where it is", schemaRef{Schema: schemaFor[wire.SavedFile]()})).
		require("name", "query", "The file's name, or its path in a folder. Add modified=TIME to keep its time")
}

func (d *document) addAction(spec *action.Spec, reply schemaRef) {
	op := d.add(spec.HTTP, spec.Name, spec.Help, nil, asJSON("The result", reply))
	fields, hasBody := requestSchema(spec), strings.HasPrefix(spec.HTTP, http.MethodPost)
	for _, name := range slices.Sorted(maps.Keys(fields.Properties)) {
		param := parameter{Name: name, In: "query", Required: slices.Contains(fields.Required, name), Schema: fields.Properties[name]}
		if slices.Contains(pathFields(spec.HTTP), name) {
			param.In, param.Required = "path", true
		} else if hasBody {
			continue
		}
		op.Parameters = append(op.Parameters, param)
		delete(fields.Properties, name)
		fields.Required = slices.DeleteFunc(fields.Required, func(required string) bool { return required == name })
	}
	if hasBody {
		op.Body = asJSON("The action's fields", schemaRef{Schema: fields})
	}
}

func (d *document) add(route, id, summary string, body, reply *content) *operation {
	op := &operation{ID: id, Summary: summary, Body: body, Responses: map[int]*content{http.StatusOK: reply}}
	for _, status := range []int{400, 403, 404, 409, 413, 500, 501, 507} {
		op.Responses[status] = asJSON(http.StatusText(status), schemaRef{Ref: schemaPrefix + "Failure"})
	}
	op.Parameters = []parameter{
		{Name: "session", In: "query", Schema: &action.Schema{Type: "string", Description: "The session that the operator acts for"}},
		{Name: "agent", In: "query", Schema: &action.Schema{Type: "string", Description: "The agent whose settings apply"}},
		{Name: "client", In: "query", Schema: &action.Schema{Type: "string", Description: "A name that gives one program a current tab of its own"}},
		{Name: "sandboxed", In: "query", Schema: &action.Schema{Type: "boolean", Description: "Act as a sandboxed session"}},
		{Name: "operator", In: "query", Schema: &action.Schema{Type: "boolean", Description: "False gives up the operator's rights"}},
	}
	method, path, _ := strings.Cut(route, " ")
	if d.Paths[path] == nil {
		d.Paths[path] = map[string]*operation{}
	}
	d.Paths[path][strings.ToLower(method)] = op
	return op
}

func (o *operation) require(name, in, help string) {
	o.Parameters = append(o.Parameters, parameter{Name: name, In: in, Required: true, Schema: &action.Schema{Type: "string", Description: help}})
}

const schemaPrefix = "#/components/schemas/"

func (d *document) define(name string, schema *action.Schema) schemaRef {
	d.Components.Schemas[name] = schema
	return schemaRef{Ref: schemaPrefix + name}
}

func asJSON(description string, schema schemaRef) *content {
	return &content{Description: description, Media: map[string]media{"application/json": {schema}}}
}

func schemaFor[T any]() *action.Schema { return action.SchemaOf(reflect.TypeFor[T]()) }

func requestSchema(spec *action.Spec) *action.Schema {
	schema := action.SchemaOf(spec.Params)
	maps.Copy(schema.Properties, schemaFor[action.Request]().Properties)
	return schema
}

func replySchema(spec *action.Spec) *action.Schema {
	schema := action.SchemaOf(spec.Reply)
	allowNull(schema, spec.Reply)
	maps.Copy(schema.Properties, schemaFor[action.Route]().Properties)
	schema.Properties["ok"], schema.Properties["notes"] = schemaFor[bool](), schemaFor[[]string]()
	return schema
}

// allowNull drops the type of each field that is null when it is unknown, and says it in words.
func allowNull(schema *action.Schema, t reflect.Type) {
	switch {
	case t.Kind() == reflect.Slice && schema.Items != nil:
		allowNull(schema.Items, t.Elem())
	case t.Kind() == reflect.Pointer:
		allowNull(schema, t.Elem())
		schema.Type, schema.Description = "", strings.TrimSpace(schema.Description+" ("+schema.Type+" or null)")
	case t.Kind() == reflect.Struct && schema.Properties != nil:
		for _, field := range action.FieldsOf(t) {
			allowNull(schema.Properties[field.Name], field.Type)
		}
	}
}
