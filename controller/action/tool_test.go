package action_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func schemaOf(t *testing.T, tool action.Tool) *action.Schema {
	t.Helper()
	var schema action.Schema
	if err := json.Unmarshal(tool.InputSchema, &schema); err != nil {
		t.Fatal(err)
	}
	return &schema
}

func TestToolDefinitionIsSmallAndFlat(t *testing.T) {
	tool := action.Definition()
	whole, err := json.Marshal(tool)
	if err != nil || len(whole) >= 8950 { // MCP adds a little, and the promise is 9,000.
		t.Errorf("the definition has %d characters, error %v; tag a field tool:\"-\", or add it to selfEvident", len(whole), err)
	}
	t.Logf("%d characters", len(whole))
	if len(tool.Description) >= 1024 || !strings.Contains(tool.Description[:180], "web browser") || !strings.Contains(tool.Description[:180], "web app.") {
		t.Errorf("the description must be under 1,024 characters, and say its purpose in 180: %s", tool.Description)
	}
	if found := regexp.MustCompile(`anyOf|oneOf|allOf|\$ref|additionalProperties|:\{\}`).Find(whole); found != nil {
		t.Errorf("the schema uses %s, which some model APIs refuse", found)
	}
	schema := schemaOf(t, tool)
	for _, name := range []string{"target", "targetUrl", "snapshotFormat", "ref", "kind", "paths"} {
		if schema.Properties[name] == nil {
			t.Errorf("the schema has no %s", name)
		}
	}
	for _, name := range []string{"session", "agent", "operator", "sandboxed", "forModel"} {
		if schema.Properties[name] != nil {
			t.Errorf("a model could choose its %s", name)
		}
	}
}

func TestAToolShowsOnlyWhatIsOffered(t *testing.T) {
	for _, c := range []struct {
		offer      action.Offer
		has, lacks string
	}{
		{action.Offer{Targets: []action.Target{action.Sandbox}}, `handoff wait(`, `"target" "node" profile host evaluate fn`},
		{action.Offer{Targets: []action.Target{action.Host}, Script: true}, `"profile" profiles evaluate "fn"`, `"target" "node" sandbox`},
		{action.Offer{Targets: []action.Target{action.Sandbox, action.Host}}, `["sandbox","host"] target=host`, `"node"`},
	} {
		tool := c.offer.Tool()
		whole := tool.Description + string(tool.InputSchema)
		for word := range strings.FieldsSeq(c.has + " " + c.lacks) {
			if want := slices.Contains(strings.Fields(c.has), word); strings.Contains(whole, word) != want {
				t.Errorf("%+v: has %s is %v", c.offer, word, !want)
			}
		}
	}
}

// padded adds every other field of a schema, as a strict API has a model do. It fails where that API would refuse a field.
func padded(t *testing.T, schema *action.Schema, value any, filler func(*action.Schema) any) any {
	switch given := value.(type) {
	case []any:
		var items []any
		for _, item := range given {
			items = append(items, padded(t, schema.Items, item, filler))
		}
		return items
	case map[string]any:
		all := maps.Clone(given)
		for name, inner := range given {
			if schema.Properties[name] == nil {
				t.Fatalf("the schema does not declare %s in %v", name, given)
			}
			all[name] = padded(t, schema.Properties[name], inner, filler)
		}
		for name, property := range schema.Properties {
			if _, isGiven := given[name]; !isGiven {
				all[name] = filler(property)
			}
		}
		return all
	}
	return value
}

func TestACallWithEveryFieldMeansTheSame(t *testing.T) {
	empty := func(s *action.Schema) any {
		return map[string]any{"string": "", "integer": 0, "number": 0, "boolean": false, "array": []any{}, "object": map[string]any{}}[s.Type]
	}
	fillers := map[string]func(*action.Schema) any{"null": func(*action.Schema) any { return nil }, "empty": empty}
	schema := schemaOf(t, action.Definition())
	for _, call := range []string{
		`{"action":"snapshot"}`, `{"action":"screenshot","fullPage":true}`, `{"action":"text"}`, `{"action":"close"}`, `{"action":"console"}`,
		`{"action":"open","targetUrl":"http://a.test/"}`, `{"action":"dialog","accept":false}`, `{"action":"upload","paths":["a"],"ref":"e1"}`,
		`{"action":"act","kind":"click","ref":"e1"}`, `{"action":"act","kind":"type","ref":"e1","text":""}`, `{"action":"act","kind":"press","key":"a"}`,
		`{"action":"act","kind":"wait","text":"Saved"}`, `{"action":"act","kind":"select","ref":"e1","values":[""]}`,
		`{"action":"act","kind":"drag","startRef":"e1","endRef":"e2"}`, `{"action":"act","kind":"clickCoords","x":0,"y":0}`,
		`{"action":"act","kind":"batch","stopOnError":true,"actions":[{"kind":"fill","fields":[{"ref":"e1","value":""}]},{"kind":"click","ref":"e2"},{"kind":"wait","text":"a"}]}`,
	} {
		want, err := action.DecodeToolCall([]byte(call))
		var fields any
		if err != nil || json.Unmarshal([]byte(call), &fields) != nil {
			t.Fatalf("%s: %v", call, err)
		}
		for name, filler := range fillers {
			strict, _ := json.Marshal(padded(t, schema, fields, filler))
			got, err := action.DecodeToolCall(strict)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%s with %s for the rest: error %v, difference (-want +got):\n%s", call, name, err, diff)
			}
		}
	}

	// Where an API allows no null, a model has to pick one of each list of values.
	strict, _ := json.Marshal(padded(t, schema, map[string]any{"action": "act", "kind": "type", "ref": "e1", "text": ""}, func(s *action.Schema) any {
		if s.Enum != nil {
			return s.Enum[0]
		}
		return empty(s)
	}))
	if got, err := action.DecodeToolCall(strict); err != nil || got.Ignored != nil {
		t.Errorf("forced choices: error %v, ignored %v", err, got.Ignored)
	}
}

func TestNoWaitOfAModelOutlastsItsClient(t *testing.T) {
	for _, params := range []action.Params{action.Wait{TimeMs: 30_000}, action.Handoff{}, action.WaitForDownload{}, action.Batch{}, action.Evaluate{}, action.Start{}} {
		wait, _ := params.(action.Wait)
		request := action.Request{Params: params, TimeoutMs: 1e9}
		asked := request.Timeout()
		request.ForModel = true
		if got := request.Timeout() + time.Duration(wait.TimeMs)*time.Millisecond; got != action.ModelWaitLimit || asked <= time.Minute {
			t.Errorf("%T waits %v for a model, and %v for others", params, got, asked)
		}
	}
}
