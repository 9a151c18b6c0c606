//go:build integration && linux

package viewer_test

import "testing"

// The viewer asks for one more picture when a page has come to rest. Here that falls into a slow change of documents,
// during which the browser refuses.
func TestThePictureOutlastsASlowNavigation(t *testing.T) {
	a := newAgent(t)
	a.load(t)
	p := newVisitor(t).open(t, a.view(), desktop, false)
	p.seesForm()
	a.do("evaluate", "--fn", `() => {
		addEventListener("pagehide", () => { for (const end = Date.now() + 1500; Date.now() < end;); });
		document.body.style.background = "red";
		setTimeout(() => (location = "/?next"), 150);
	}`)
	a.site.await(t, "loaded")
	p.sees("/?next")
	p.seesForm()
}
