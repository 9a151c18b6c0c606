package pagetest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	registerPage("a new page folds what the last one had too", func(t *testing.T, b *Browser) {
		address := b.Site.Main + b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprintf(w, `<nav><a href="?to=Home">Home</a> <a href="?to=Shop">Shop</a> <a href="?to=Basket">Basket</a> <a href="?to=Help">Help</a>
				<a href="?to=Jobs">Jobs</a></nav><input aria-label=Search><button>Go</button><p role=alert>Closed today</p><h1>Page %.10s</h1>`, r.FormValue("to"))
		})
		tab := withModelDefaults(b).OpenHTML(t, "")
		mustSay(t, tab.Do(t, action.Navigate{URL: address}), `link "Basket" [ref=`)
		for i, name := range []string{"Shop", "Basket", "Help"} {
			arrived := tab.Do(t, clickNamed(`link "`+name+`"`))
			mustSay(t, arrived, "Page "+name, `unchanged: 5 lines, "Home" to "Jobs"`, `textbox "Search" [ref=`, `button "Go" [ref=`, "Closed today")
			mustNotSay(t, arrived, `link "Basket"`)
			mustEqual(t, "whether it advises", strings.Contains(arrived.Terminal(), "use role and name"), i == 0)
		}
		mustSay(t, tab.Do(t, action.Snapshot{}), `link "Basket" [ref=`)
		mustSay(t, tab.Do(t, action.Navigate{URL: address}), `link "Basket" [ref=`)
	})
}
