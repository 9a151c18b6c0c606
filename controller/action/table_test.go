package action_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func TestDeclarationsDoNotCollide(t *testing.T) {
	seen := map[string]bool{}
	for _, spec := range action.Specs() {
		for column, name := range map[string]string{"name": spec.Name, "tool": spec.Tool, "kind": spec.Kind, "route": spec.HTTP, "command": spec.CLI} {
			if name != "" && seen[column+name] {
				t.Errorf("two actions have the %s %q", column, name)
			}
			seen[column+name] = true
		}
		if spec.Help == "" || spec.HTTP == "" && spec.Kind == "" {
			t.Errorf("%s needs help and a way in over HTTP", spec.Name)
		}
		for _, field := range action.FieldsOf(spec.Params) {
			if field.Help == "" || slices.Contains([]string{"target", "node", "profile", "targetId", "timeoutMs"}, field.Name) {
				t.Errorf("%s.%s needs help, and a name that is not common to all actions", spec.Name, field.Name)
			}
		}
		for _, field := range action.FieldsOf(spec.Reply) {
			if slices.Contains([]string{"ok", "target", "node", "profile", "notes"}, field.Name) {
				t.Errorf("the reply to %s repeats the result's field %s", spec.Name, field.Name)
			}
		}
	}
}

func TestEveryResultSurvivesJSONAndReadsAsText(t *testing.T) {
	for _, spec := range action.Specs() {
		result := action.Result{
			Route: action.Route{Target: action.Node, Node: "laptop", Profile: "work"}, Notes: []string{"a note"},
			Reply: reflect.New(spec.Reply).Interface().(action.Reply),
		}
		encoded, err := json.Marshal(result)
		if err != nil {
			t.Fatal(err)
		}
		decoded, err := spec.DecodeResult(encoded)
		if diff := cmp.Diff(result, decoded); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", spec.Name, err, diff)
		}
		if text := result.Text(); !strings.Contains(text, "a note") || !strings.Contains(text, "target=node profile=work node=laptop") {
			t.Errorf("%s reads as %q", spec.Name, text)
		}
	}
}
