package limits

import (
	"fmt"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

func TestJudge(t *testing.T) {
	set := Set{{
		Writes: action.DenyWrites, Reads: []string{"app.test/search", "*.app.test/list/*"},
		SiteWrites: map[string]action.WriteRule{"*.shop.test": action.AllowWrites, "pay.shop.test": action.AskWrites, "pay.shop.test:8443": action.DenyWrites},
	}, {SiteWrites: map[string]action.WriteRule{"admin.shop.test": action.AskWrites}}}
	for request, want := range map[[2]string]action.WriteRule{
		{"POST", "https://APP.test./search?q=1"}:        action.AllowWrites,
		{"DELETE", "https://app.test/search"}:           action.DenyWrites,
		{"POST", "https://app.test/search/remove"}:      action.DenyWrites,
		{"POST", "https://app.test@evil.test/search"}:   action.DenyWrites,
		{"WEBSOCKET", "wss://a.app.test/list/x/y"}:      action.AllowWrites,
		{"WEBSOCKET", "wss://a.app.test:443"}:           action.DenyWrites,
		{"POST", "https://a.app.test/list/..%2fremove"}: action.DenyWrites,
		{"POST", "https://www.shop.test/"}:              action.AllowWrites,
		{"POST", "https://myshop.test/"}:                action.DenyWrites,
		{"POST", "https://pay.shop.test/"}:              action.AskWrites,
		{"POST", "https://pay.shop.test:8443/"}:         action.DenyWrites,
		{"POST", "https://admin.shop.test/"}:            action.AskWrites,
	} {
		if got, _ := set.Judge(&admin.HeldWrite{Method: request[0], URL: request[1]}); got != want {
			t.Errorf("%v: got %s, want %s", request, got, want)
		}
	}
	_, lines := set.Judge(&admin.HeldWrite{Method: "POST", URL: "http://app.test:81/a';$(b)*?c"})
	if want := "[--reads 'app.test:81/a%27%3B%24%28b%29%2A']"; fmt.Sprint(lines) != want {
		t.Errorf("got %s, want %s", lines, want)
	}
}

func TestOnlyGraphQLQueriesAreReads(t *testing.T) {
	for body, want := range map[string]bool{
		`{"query": "{ a }"}`: true,
		`[{"query": "query Q($v: I = {a: \"}\"}) { mutation { ...F } } fragment F on T { b }", "variables": {}}]`: true,
		`{"query": "# mutation\n{ a(s: \"\"\" } mutation { \"\"\") }"}`:                                           true,
		`{"query": "{ a } mutation { b }"}`:                                                                       false,
		`{"query": "{ a } #\rmutation { b }"}`:                                                                    false,
		`{"query": "subscription { b }"}`:                                                                         false,
		`[{"query": "{ a }"}, {"query": "mutation { b }"}]`:                                                       false,
		`{"query": "mutation { b }", "query": "{ a }"}`:                                                           false,
		`{"query": "{ a }", "Query": "mutation { b }"}`:                                                           false,
		`{"query": "{ a }", "action": "delete"}`:                                                                  false,
		`{"query": "DELETE FROM t"}`:                                                                              false,
		`{"query": "{\"match\": 1}"}`:                                                                             false,
		`{"extensions": {"persistedQuery": {"sha256Hash": "abc"}}}`:                                               false,
		`[]`: false,
	} {
		if got := isGraphQLQuery(&admin.HeldWrite{Method: "POST", ContentType: "application/json; charset=utf-8", Body: []byte(body)}); got != want {
			t.Errorf("%s: got %t", body, got)
		}
	}
}

func TestEachLayerOnlyNarrows(t *testing.T) {
	caller := action.Caller{}.Narrow(action.Permissions{Browsers: []string{"host", "node:a/work"}, Writes: action.AskWrites, Sites: []string{"*.a.test"}})
	set := Of(caller.Narrow(action.Permissions{Browsers: []string{"sandbox", "node", "host:x"}, Script: new(true), Sites: []string{"www.a.test", "b.test"}}))
	got := fmt.Sprint(set.Browsers(action.Route{}), set.Browsers(action.Route{Profile: "y"}), set.Script(), set.AllowsSite("https://b.test"), set.AllowsDomain(".a.test"), set.AllowsDomain("x.a.test"), set.Sites())
	if want := "[{node work a} {host x }] [] false false true falsewww.a.test"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFieldsMaskSecrets(t *testing.T) {
	const parts = "--b\r\nContent-Disposition: form-data; name=a\r\n\r\n1\r\n--b\r\nContent-Disposition: form-data; name=f; filename=x.png\r\n\r\n\r\n--b--\r\n"
	for _, c := range []struct{ kind, body, want string }{
		{"application/x-www-form-urlencoded", "author=A+B&user%5Bpass%5D=x&pinned=1", "[{?q 1} {author A B} {user[pass] ••••••} {pinned 1}] false"},
		{"text/plain", `{"a": [1e9, {"apiKey": "k"}], "a": null, "b": {}}`, "[{?q 1} {a[0] 1e9} {a[1].apiKey ••••••} {a null} {b {}}] false"},
		{"multipart/form-data; boundary=b", parts, "[{?q 1} {a 1} {f (the file x.png)}] true"},
	} {
		fields, partial := Fields(&admin.HeldWrite{URL: "https://a.test/?q=1", ContentType: c.kind, Body: []byte(c.body)}, nil)
		if got := fmt.Sprint(fields, partial); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
	mask := secret.NewMask([]string{"hunter2-hunter2"})
	if fields, _ := Fields(&admin.HeldWrite{Body: []byte("it is hunter2-hunter2")}, mask); mask.Finds(fields[0].Value) {
		t.Errorf("got %v", fields)
	}
}
