package vault

import (
	"encoding/base32"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func sample(t *testing.T) (v *Vault, dir string) {
	dir = t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/1")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("MAIL_USER", "ada")
	return New(dir), dir
}

func begin(t *testing.T, v *Vault) *Attempt {
	t.Helper()
	attempt, err := v.Begin(t.Context(), User{Agent: "main"}, "mail")
	if err != nil {
		t.Fatal(err)
	}
	return attempt
}

func TestFormat1Opens(t *testing.T) {
	v, _ := sample(t)
	attempt := begin(t, v)
	defer attempt.unlock()
	if l := attempt.Login; l.Username != "ada" || l.Password != "a sample password" || len(l.Origins) != 2 || len(l.Codes) == 0 {
		t.Errorf("the login is %+v", l)
	}
	state, err := v.State(User{Agent: "research", Token: "another"}, "mail")
	if err != nil {
		t.Fatal(err)
	}
	if got := state.Summary("mail"); got.CookieCount != 1 || got.KeyCount != 1 || got.DatabaseCount != 1 {
		t.Errorf("the state has %+v", got)
	}
}

func TestATryCountsUntilItsOutcomeIsKnown(t *testing.T) {
	v, dir := sample(t)
	untried := begin(t, v)
	if err := untried.End(t.Context(), Receipt{Verdict: Untried}); err != nil {
		t.Fatal(err)
	}
	begin(t, v).unlock() // As a kill would.
	if _, err := New(dir).Begin(t.Context(), operator, "mail"); !errors.Is(err, action.LoginFailed) {
		t.Errorf("the third try gave %v", err)
	}
}

func TestACodeIsNotOfferedTwice(t *testing.T) {
	v, _ := sample(t)
	first := begin(t, v)
	used := first.Login.Codes[0]
	if err := first.End(t.Context(), Receipt{Verdict: Accepted, CodeUsedUntil: used.Until}); err != nil {
		t.Fatal(err)
	}
	second := begin(t, v)
	defer second.unlock()
	if next := second.Login.Codes[0]; next.From.Before(used.Until) {
		t.Errorf("after %+v comes %+v", used, next)
	}
}

func TestTheCodesOfRFC6238(t *testing.T) {
	for _, c := range []struct {
		algorithm string
		keyBytes  int
		want      string
	}{{"SHA1", 20, "07081804"}, {"SHA256", 32, "68084774"}, {"SHA512", 64, "25091201"}} {
		key := base32.StdEncoding.EncodeToString([]byte(strings.Repeat("1234567890", 7)[:c.keyBytes]))
		generator, err := parseTOTP("otpauth://totp/x?digits=8&algorithm=" + c.algorithm + "&secret=" + strings.ToLower(key))
		if err != nil {
			t.Fatal(err)
		}
		if got := generator.at(time.Unix(1111111109, 0)).Value; got != c.want {
			t.Errorf("%s gave %s", c.algorithm, got)
		}
	}
}

func TestAnOriginIsWrittenAsABrowserDoes(t *testing.T) {
	for address, want := range map[string]string{
		"Example.COM/login": "https://example.com", "https://example.com:443": "https://example.com", "http://[::1]:3000/a": "http://[::1]:3000",
		"https://bücher.example": "https://xn--bcher-kva.example", "https://a:b@example.com": "", "ftp://example.com": "", "https://": "",
	} {
		if _, got, _ := ParseSite(address); got != want {
			t.Errorf("%s gave %q, want %q", address, got, want)
		}
	}
}
