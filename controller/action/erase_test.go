package action_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func TestNoMissingOrUnknownFieldErases(t *testing.T) {
	for _, c := range []struct{ name, request, refusedFor string }{
		{"fill", `{"fields":[{"ref":"e1","text":"12 Quay Road"}]}`, "fields[0].value"},
		{"fill", `{"fields":[{"ref":"e1","value":null}]}`, "fields[0].value"},
		{"fill", `{"fields":[{"ref":"e1","value":"","text":"12 Quay Road"}]}`, "fields[0].text"},
		{"fill", `{"fields":[{"ref":"e1","value":"","type":"text"}]}`, ""},
		{"type", `{"ref":"e1","value":"Ada"}`, "text"},
		{"type", `{"ref":"e1","text":"","value":"Ada"}`, "value"},
		{"type", `{"ref":"e1","text":"","key":null,"values":[],"doubleClick":false}`, ""},
		{"type", `{"ref":"e1","text":"Ada","colour":"red"}`, ""},
		{"select", `{"ref":"e1","value":"Red"}`, "values"},
		{"select", `{"ref":"e1","values":[],"text":"Red"}`, "text"},
		{"select", `{"ref":"e1","values":[]}`, ""},
		{"batch", `{"actions":[{"kind":"type","ref":"e1","text":"","value":"Ada"}]}`, "actions[0].value"},
		{"batch", `{"actions":[{"kind":"click","ref":"e1","colour":"red"},{"kind":"type","ref":"e1","text":""}]}`, ""},
		{"setStorage", `{"kind":"local","key":"theme","val":"dark"}`, "value"},
		{"clearStorage", `{"kind":"local","key":"theme"}`, "key"},
		{"clearCookies", `{"domain":"example.com"}`, "domain"},
		{"close", `{"tabId":"t2"}`, "tabId"},
		{"resetProfile", `{"name":"work"}`, "name"},
		{"removeSandbox", `{"owner":"ada"}`, "owner"},
	} {
		_, err := action.Decode(c.name, []byte(c.request))
		if c.refusedFor == "" && err != nil || c.refusedFor != "" && (!errors.Is(err, action.InvalidRequest) || !strings.Contains(err.Error(), c.refusedFor)) {
			t.Errorf("%s %s: got %v, want a refusal for %q", c.name, c.request, err, c.refusedFor)
		}
	}
	if _, err := (action.Request{Params: action.Select{Ref: "e1"}}).Check(); err == nil {
		t.Error("a select with nil values passed")
	}
}
