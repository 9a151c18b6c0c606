package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestMaskFindsEachEncoding(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune(`abXY09 !"#$%&'()*+/:<=>?@[\]^_{|}~é密😀`)
	for range 200 {
		value := "Q"
		for range 6 + random.IntN(12) {
			value += string(alphabet[random.IntN(len(alphabet))])
		}
		mask := NewMask([]string{"another", value})
		quoted, _ := json.Marshal(value)
		for _, form := range []string{
			value, url.QueryEscape(value), url.PathEscape(value), url.QueryEscape(url.QueryEscape(value)),
			html.EscapeString(value), string(quoted[1 : len(quoted)-1]), strings.NewReplacer("*", `\*`, "[", `\[`).Replace(value),
		} {
			if got := mask.Text("a=" + form + "&b"); got != "a="+Hidden+"&b" {
				t.Fatalf("%q as %q gave %q", value, form, got)
			}
		}
		for _, before := range []string{"", "a:", "ab:", "abc:"} {
			for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
				encoded := encoding.EncodeToString([]byte(before + value))
				if got := mask.Text(encoded); len(strings.Trim(strings.Replace(got, Hidden, "", 1), "=")) > len(before)*8/6 {
					t.Fatalf("%q in %q gave %q", value, encoded, got)
				}
			}
		}
		document, _ := json.Marshal(map[string][]string{value: {string(quoted), `other "text" \`}})
		var got map[string][]string
		if err := json.Unmarshal(mask.JSON(document), &got); err != nil || !slices.Equal(got[Hidden], []string{`"` + Hidden + `"`, `other "text" \`}) {
			t.Fatalf("%s gave %q, %v", document, got, err)
		}
	}
}

func TestWhatCouldBeGuessedIsSealedButNotMasked(t *testing.T) {
	var l Ledger
	for i, value := range []string{"1234", "123 456", "abc", "hunter2", "hunter2"} {
		l.Enter("https://a.test", value, Time(i))
	}
	l.Lift("https://a.test", 3)
	if got := l.Record(); !slices.Equal(got.Values, []string{"hunter2"}) || got.Seals["https://a.test"] != 4 {
		t.Errorf("the record is %+v", got)
	}
}

func TestAFullLedgerSuspectsEveryOrigin(t *testing.T) {
	var l Ledger
	for i := range 2 * maxScriptedOrigins {
		l.NoteScript(fmt.Sprintf("https://%d.test", i))
	}
	const late = "https://late.test"
	before := l.Scripted(late)
	l.NoteReload([]string{late})
	reloaded := l.Scripted(late)
	l.NoteScript(late)
	if !before || reloaded || !l.Scripted(late) || len(l.Marks()) != maxScriptedOrigins+1 {
		t.Errorf("scripted: %v, after a reload %v, after script %v; %d marks", before, reloaded, l.Scripted(late), len(l.Marks()))
	}
}
