package redact

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"
)

const secretURL = "wss://canary-user:canary%2Fpass@cdp.example:8443/devtools/browser/canary-id?token=canary+query&canaryBare==#canary-fragment"

func mustParse(t *testing.T, raw string) URL {
	t.Helper()
	u, err := Parse(raw)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestNoWayOfPrintingShowsASecret(t *testing.T) {
	u := mustParse(t, secretURL)
	holder := struct {
		Exported   URL
		unexported URL
		Pointer    *URL
	}{u, u, &u}
	var out strings.Builder
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		fmt.Fprintf(&out, verb+verb+"\n", u, holder)
	}
	if err := json.NewEncoder(&out).Encode(holder); err != nil {
		t.Fatal(err)
	}
	slog.New(slog.NewJSONHandler(&out, nil)).Info("dial", "url", u, "holder", holder)
	slog.New(slog.NewTextHandler(&out, nil)).Info("dial", "url", u, "holder", holder)
	if strings.Contains(out.String(), "canary") || !strings.Contains(out.String(), "cdp.example:8443") {
		t.Errorf("want the host and no secret in:\n%s", &out)
	}
	if u.Reveal() != secretURL {
		t.Errorf("Reveal() = %q", u.Reveal())
	}
}

func TestStringKeepsAllButTheSecrets(t *testing.T) {
	for raw, want := range map[string]string{
		secretURL:                    "wss://***@cdp.example:8443/devtools/browser/***?token=***&***#***",
		"http://127.0.0.1:9222/json": "http://127.0.0.1:9222/json",
		"https://key@[::1]/a%20b":    "https://***@[::1]/a%20b",
		"about:blank":                "about:blank",
		"localhost:5173/a?key=1":     "localhost:5173/a?key=***",
		"[::1]:80":                   "[::1]:80",
		"user:1234@host":             "user:***",
		"data:text/plain,secret":     "data:***",
		"http://user:pa ss@host":     "***",
		"":                           "",
	} {
		if got := String(raw); got != want {
			t.Errorf("String(%q) = %q, want %q", raw, got, want)
		}
	}
}

func TestAKeyInThePathIsHidden(t *testing.T) {
	for raw, want := range map[string]string{
		"wss://cdp.example/canary-key":                         "wss://cdp.example/***",
		"https://cdp.example/v1/canary%20key/connect/?a=b":     "https://cdp.example/***?a=***",
		"wss://cdp.example/canary-key/devtools/browser/canary": "wss://cdp.example/***",
		"wss://cdp.example/connect;key=canary-key":             "wss://cdp.example/***",
		"ws://cdp.example/devtools/browser/canary":             "ws://cdp.example/devtools/browser/***",
		"http://cdp.example/":                                  "http://cdp.example/",
	} {
		u := mustParse(t, raw)
		if got := u.String(); got != want {
			t.Errorf("%s is shown as %s, want %s", raw, got, want)
		}
		if got := u.Scrub(raw + " " + u.Parsed().Path); strings.Contains(got, "canary") {
			t.Errorf("%s is scrubbed to %s", raw, got)
		}
	}
	const want = "connect: no key ***"
	if got := mustParse(t, "wss://cdp.example/connect/canary-key").Scrub("connect: no key canary-key"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestErrorMasksEverySpellingAndKeepsItsClass(t *testing.T) {
	u := mustParse(t, secretURL)
	basic := BasicCredentials(u.Parsed().User)
	err := u.Error(&url.Error{Op: "Get", URL: secretURL,
		Err: fmt.Errorf("server said canary/pass, canary query and %s: %w", basic, context.DeadlineExceeded)})
	if text := fmt.Sprintf("%v %#v", err, err); strings.Contains(text, "canary") || strings.Contains(text, basic) {
		t.Errorf("a secret is left in %s", text)
	}
	if !errors.Is(err, context.DeadlineExceeded) || errors.Unwrap(err) != nil || u.Error(nil) != nil {
		t.Errorf("want the class of %v kept and its cause out of reach", err)
	}
}

func TestParseErrorsDoNotQuoteTheInput(t *testing.T) {
	for _, raw := range []string{"http://user:canary#@host", "user:canary@host", "canary", "http://%zzcanary"} {
		if _, err := Parse(raw); err == nil || strings.Contains(err.Error(), "canary") {
			t.Errorf("Parse(%q) gave %v", raw, err)
		}
	}
}

func FuzzSecretsStayHidden(f *testing.F) {
	f.Add("p@ss/w#rd", "a&b=c")
	f.Fuzz(func(t *testing.T, password, token string) {
		u := From(&url.URL{Scheme: "https", Host: "host", User: url.UserPassword("u", password), RawQuery: "t=x" + url.QueryEscape(token)})
		if got := u.String(); got != "https://***@host?t=***" {
			t.Errorf("String() = %q", got)
		}
	})
}
