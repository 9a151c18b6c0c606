package httpapi_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/httpapi"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

// recorder shows what the API asks of its controller. Package tests/faces has a real one behind it.
type recorder struct {
	httpapi.Controller
	caller  action.Caller
	request action.Request
	fail    error
}

func (r *recorder) Do(_ context.Context, caller action.Caller, request action.Request) (action.Result, error) {
	r.caller, r.request = caller, request
	return action.Result{Reply: reflect.New(request.Spec().Reply).Interface().(action.Reply)}, r.fail
}

var bound = action.Caller{Session: "research", Client: "token:1", Sandboxed: true}

// send takes headers as "Name: value". The operator's secret is sent unless there is one of that name.
func (r *recorder) send(route, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequest(method, "http://127.0.0.1:18791"+path, io.MultiReader(strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer secret")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	reply := httptest.NewRecorder()
	httpapi.New(r, httpapi.Options{AllowedHosts: []string{"Browser.Internal"}, Authenticate: func(credential string) (action.Caller, bool) {
		caller, ok := map[string]action.Caller{"secret": {Operator: true}, "token": bound}[credential]
		return caller, ok
	}}).ServeHTTP(reply, request)
	return reply
}

func TestOpenClawsRoutesReachTheirActions(t *testing.T) {
	for _, tt := range []struct {
		route, body string
		want        action.Request
	}{
		{"GET /?profile=work&target=node&node=laptop", "", action.Request{Target: action.Node, Node: "laptop", Profile: "work", Params: action.Status{}}},
		{"GET /doctor/?deep=true", "", action.Request{Params: action.Doctor{Deep: true}}},
		{"POST /start?headless=false", "", action.Request{Params: action.Start{Headless: new(false)}}},
		{"POST /stop?profile=query", `{"profile":"body"}`, action.Request{Profile: "query", Params: action.Stop{}}},
		{"POST /reset-profile?profile=", `{"profile":"body"}`, action.Request{Profile: "body", Params: action.ResetProfile{}}},
		{"DELETE /profiles/import", "", action.Request{Params: action.DeleteProfile{Name: "import"}}},
		{"POST /tabs/open", "\ufeff" + `{"url":"http://a.test/?x=<&>"}` + "\r\n", action.Request{Params: action.Open{URL: "http://a.test/?x=<&>"}}},
		{"DELETE /tabs/my%20tab%2F2?targetIdMode=raw", "", action.Request{TargetID: "my tab/2", Params: action.Close{TargetIDMode: "raw"}}},
		{"POST /tabs/action", `{"action":"select","index":0}`, action.Request{Params: action.TabAction{Action: "select", Index: new(0)}}},
		{"GET /snapshot?format=aria&limit=5&interactive=1&targetId=t2", "", action.Request{TargetID: "t2", Params: action.Snapshot{Format: "aria", Limit: 5, Interactive: true}}},
		{"POST /act", `{"kind":"click","ref":"@e5","timeoutMs":"900"}`, action.Request{TimeoutMs: 900, Params: action.Click{Ref: "e5"}}},
		{"POST /storage/session/set", `{"key":"k","value":"v"}`, action.Request{Params: action.SetStorage{Kind: "session", Key: "k", Value: "v"}}},
		{"POST /actions/press?ignored=tint", `{"key":"Enter"}`, action.Request{Params: action.Press{Key: "Enter"}, Ignored: []string{"tint"}}},
	} {
		var r recorder
		if reply := r.send(tt.route, tt.body); reply.Code != http.StatusOK {
			t.Errorf("%s: %d %s", tt.route, reply.Code, reply.Body)
		} else if diff := cmp.Diff(tt.want, r.request); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", tt.route, diff)
		}
	}
}

func TestFailuresHaveTheContractsStatusAndCode(t *testing.T) {
	const click = `{"kind":"click","ref":"e1"}`
	for _, tt := range []struct {
		route, body string
		fail        action.Code
		status      int
		code, says  string
	}{
		{"POST /act", `{}`, "", 400, "ACT_KIND_REQUIRED", "click"},
		{"POST /act", `{"kind":"click","ref":"e1","button":"top"}`, "", 400, "ACT_INVALID_REQUEST", "button must be one of: left, right, middle"},
		{"POST /act", `{"kind":"press","key":"a","selector":"p"}`, "", 400, "ACT_SELECTOR_UNSUPPORTED", "selector"},
		{"POST /act", click, action.EvaluateDisabled, 403, "ACT_EVALUATE_DISABLED", ""},
		{"POST /act", click, action.TargetIDMismatch, 403, "ACT_TARGET_ID_MISMATCH", ""},
		{"POST /act", click, action.StaleRef, 500, "ACT_OPERATION_FAILED", ""},
		{"POST /act", click, action.NotFound, 404, "", ""},
		{"POST /navigate", `{"url":"http://a.test"}`, action.NavigationBlocked, 400, "", ""},
		{"POST /navigate", `{"url":`, "", 400, "", "not valid JSON"},
		{"POST /navigate", `[]`, "", 400, "", "JSON object"},
		{"POST /navigate", `{"url":"http://a.test","session":"other"}`, "", 400, "", "session belongs in the query"},
		{"POST /navigate", `{"url":"` + strings.Repeat("a", action.MaxRequestBytes) + `"}`, "", 413, "", "1048576 bytes"},
		{"GET /tabs?session=%zz", "", "", 400, "", "query is malformed"},
		{"GET /tabs?client=token:2", "", "", 400, "", "client must be"},
		{"GET /tabs?target=moon", "", "", 400, "", "target must be one of: sandbox, host, node"},
		{"POST /files", "bytes", "", 400, "", "name"},
		{"GET /nowhere", "", "", 404, "", "/openapi.json"},
		{"POST /screencast", "", "", 501, "", "not offered"},
		{"POST /screencast", "", "", 501, "", "not offered"},
		{"POST /profiles/import", "", "", 501, "", "not offered"},
		{"GET /system-profiles", "", "", 501, "", "not offered"},
	} {
		var r recorder
		if tt.fail != "" {
			r.fail = action.Errorf(tt.fail, "it failed")
		}
		reply := r.send(tt.route, tt.body)
		var failure wire.Failure
		if err := json.Unmarshal(reply.Body.Bytes(), &failure); err != nil || reply.Code != tt.status || failure.Code != tt.code ||
			!strings.Contains(failure.Error, tt.says) || tt.fail != "" && failure.Reason != tt.fail {
			t.Errorf("%s %.60s: %d %s", tt.route, tt.body, reply.Code, reply.Body)
		}
	}
}

func TestAnErrorCrossesWithItsPageTextKeptApart(t *testing.T) {
	sent := &action.Error{Code: action.NotActionable, Message: "covered by:", PageText: "a banner", Outcome: action.MayHaveRun, Retryable: true, Route: action.Route{Target: action.Host}, Notes: []string{"note"}}
	var failure wire.Failure
	if err := json.Unmarshal((&recorder{fail: sent}).send("GET /tabs", "").Body.Bytes(), &failure); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sent, failure.Err()); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAuthenticatedRequestsFromThisSiteGetIn(t *testing.T) {
	for _, tt := range []struct {
		headers []string
		status  int
	}{
		{[]string{"Authorization: "}, 401},
		{[]string{"Authorization: Bearer wrong"}, 401},
		{[]string{"Authorization: secret"}, 401},
		{[]string{"Authorization: bearer secret"}, 200},
		{[]string{"Authorization: Basic YW55b25lOnNlY3JldA=="}, 200},
		{[]string{"Authorization: ", "x-openclaw-password: secret"}, 200},
		{[]string{"Authorization: ", "Sec-Fetch-Site: cross-site"}, 403},
		{[]string{"Origin: https://site.test"}, 403},
		{[]string{"Origin: null"}, 403},
		{[]string{"Origin: http://localhost.site.test"}, 403},
		{[]string{"Referer: https://site.test/page"}, 403},
		{[]string{"Origin: http://localhost:3000"}, 200},
		{[]string{"Origin: http://[::1]"}, 200},
		{[]string{"Host: site.test:18791"}, 403},
		{[]string{"Host: 127.0.0.1.site.test"}, 403},
		{[]string{"Host: LOCALHOST:1"}, 200},
		{[]string{"Host: browser.internal.:8080"}, 200},
	} {
		var r recorder
		reply := r.send("POST /start", "", tt.headers...)
		if reply.Code != tt.status || (r.request.Params != nil) != (tt.status == http.StatusOK) {
			t.Errorf("%q: %d %s", tt.headers, reply.Code, reply.Body)
		}
		if tt.status != http.StatusOK && !strings.HasPrefix(reply.Body.String(), http.StatusText(tt.status)) {
			t.Errorf("%q: body %q", tt.headers, reply.Body)
		}
	}
}

func TestOnlyTheOperatorChoosesTheCaller(t *testing.T) {
	for _, tt := range []struct {
		credential, route string
		want              *action.Caller
	}{
		{"secret", "GET /tabs", &action.Caller{Operator: true}},
		{"secret", "GET /tabs?session=a&agent=b", &action.Caller{Session: "a", Agent: "b", Operator: true}},
		{"secret", "GET /tabs?session=a&sandboxed=true", &action.Caller{Session: "a", Sandboxed: true}},
		{"secret", "POST /tool?action=tabs", &action.Caller{}},
		{"token", "GET /tabs", &bound},
		{"token", "GET /tabs?session=research&sandboxed=false&operator=true", &bound},
		{"token", "GET /tabs?session=research&session=main", &bound},
		{"token", "GET /tabs?agent=main", &bound}, // Its session may name another agent.
		{"secret", "GET /tabs?client=a", &action.Caller{Client: "/a", Operator: true}},
		{"token", "GET /tabs?client=a", &action.Caller{Session: "research", Client: "token:1/a", Sandboxed: true}},
		{"token", "GET /tabs?session=main", nil},
		{"token", "GET /tabs?agent=other", nil},
	} {
		var r recorder
		reply := r.send(tt.route, "", "Authorization: Bearer "+tt.credential)
		if tt.want == nil && (reply.Code != http.StatusForbidden || r.request.Params != nil) || tt.want != nil && (r.request.Params == nil || r.caller != *tt.want) {
			t.Errorf("%s with the %s: %d, as %+v", tt.route, tt.credential, reply.Code, r.caller)
		}
	}
}

func TestOpenAPIDescribesEveryActionAndResolves(t *testing.T) {
	text := (&recorder{}).send("GET /openapi.json", "").Body.String()
	var document struct {
		Paths map[string]map[string]struct {
			Parameters []struct{ Name, In string }
		}
		Components struct{ Schemas map[string]json.RawMessage }
	}
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	for _, spec := range action.Specs() {
		method, path, _ := strings.Cut(spec.HTTP, " ")
		operation, described := document.Paths[path][strings.ToLower(method)]
		if spec.HTTP != "" && !described || spec.Kind != "" && !strings.Contains(text, `"enum":["`+spec.Kind+`"]`) {
			t.Errorf("%s is not described", spec.Name)
		}
		for _, parameter := range operation.Parameters {
			if parameter.In == "path" {
				path = strings.Replace(path, "{"+parameter.Name+"}", "", 1)
			}
		}
		if strings.Contains(path, "{") {
			t.Errorf("%s lacks a path parameter", spec.HTTP)
		}
	}
	for _, ref := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllStringSubmatch(text, -1) {
		if document.Components.Schemas[ref[1]] == nil {
			t.Errorf("%s is not defined", ref[0])
		}
	}
}

func TestAnotherMachineGetsFewGuessesAtTheSecret(t *testing.T) {
	api := httpapi.New(&recorder{}, httpapi.Options{Authenticate: func(credential string) (action.Caller, bool) {
		return action.Caller{}, credential == "secret" || credential == "sbt1.good"
	}})
	for _, step := range []struct {
		times            int
		from, credential string
		want             int
	}{
		{20, "192.0.2.1:1", "sbt1.ended", http.StatusUnauthorized},
		{10, "192.0.2.1:1", "wrong", http.StatusUnauthorized},
		{1, "192.0.2.1:2", "secret", http.StatusTooManyRequests},
		{1, "192.0.2.1:1", "sbt1.good", http.StatusOK},
		{1, "192.0.2.2:1", "secret", http.StatusOK},
		{20, "127.0.0.1:1", "wrong", http.StatusUnauthorized},
	} {
		for range step.times {
			request, reply := httptest.NewRequest(http.MethodGet, "http://127.0.0.1/tabs", nil), httptest.NewRecorder()
			request.RemoteAddr = step.from
			request.Header.Set("Authorization", "Bearer "+step.credential)
			if api.ServeHTTP(reply, request); reply.Code != step.want {
				t.Fatalf("%+v: got %d", step, reply.Code)
			}
		}
	}
}
