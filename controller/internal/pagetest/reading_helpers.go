package pagetest

import (
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// textHas checks that the page's text holds each of some texts, and returns it.
func textHas(t testing.TB, tab *Tab, texts ...string) string {
	t.Helper()
	read := Reply[*action.TextReply](t, tab, action.Text{}).Text
	for _, text := range texts {
		if !strings.Contains(read, text) {
			t.Errorf("the text lacks %q:\n%s", text, read)
		}
	}
	return read
}
