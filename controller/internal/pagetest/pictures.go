package pagetest

import (
	"image"
	"image/color"
	"net/http"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	registerPage("a picture of an element shows all of it, through panes and frames", pictureOfClippedElement)
	registerPage("a full picture has what loads on scrolling, and leaves the page as it was", pictureOfLazyPage)
	registerPage("a full picture has all of a pane that scrolls in place of the page", pictureOfPane)
}

var (
	pureRed, pureGreen, pureBlue = color.RGBA{R: 255}, color.RGBA{G: 255}, color.RGBA{B: 255}
	pureYellow                   = color.RGBA{R: 255, G: 255}
)

// bands is a script that writes numbered bands, each 500 pixels tall and redder than the last.
const bands = `<script>for (let i = 1; i <= 8; i++) document.write('<div style="height:500px;flex:none;color:#fff;background:rgb(' + i * 30 + ',0,0)">Panel ' + i + '</div>')</script>`

// expectAt checks a colour at a point that is given in CSS pixels.
func expectAt(t *testing.T, reply *action.ScreenshotReply, picture image.Image, x, y float64, want color.RGBA) {
	t.Helper()
	if reply.Scale != 0 {
		x, y = x*reply.Scale, y*reply.Scale
	}
	expectColour(t, picture, int(x), int(y), want)
}

func pictureOfClippedElement(t *testing.T, b *Browser) {
	const receipt = `<div id=pane style="width:400px;height:200px;overflow:auto;scroll-snap-type:y mandatory;scroll-behavior:smooth">
		<div style="position:sticky;top:0;height:40px;background:#ff0;scroll-snap-align:start">Receipts</div>
		<button aria-label=Receipt style="display:block;border:0;width:700px;height:600px;background:linear-gradient(#00f 50%,#f00 0)"></button></div>
		<div style="height:900px;background:#0f0">Advert</div><div style="position:fixed;inset:0 0 auto;height:90px;background:#ff0">Cookies</div>`
	for _, html := range []string{receipt, `<div style="height:1500px"></div><iframe src="{{cross}}` + b.Site.Page(receipt) + `"></iframe>`} {
		tab, s := openAndLook(t, b, html)
		reply, picture, said := shoot(t, tab, action.Screenshot{Ref: s.ref(t, `button "Receipt"`)})
		if reply.Truncated || reply.Width != 700 || reply.Height != 600 {
			t.Fatalf("got %s", said)
		}
		for y := 2; y < 600; y += 35 {
			for _, x := range []int{2, 350, 697} {
				expectColour(t, picture, x, y, map[bool]color.RGBA{true: pureBlue, false: pureRed}[y < 300])
			}
		}
		tab.Expect(t, "scrollY + (window.pane?.scrollTop ?? 0)", "0")
	}

	tab := b.OpenHTML(t, `<div style="height:100px;overflow:clip"><div id=cut style="height:300px;background:#00f"></div></div><div style="height:900px;background:#0f0"></div>`)
	if reply, _, said := shoot(t, tab, action.Screenshot{Element: "#cut"}); !reply.Truncated || reply.Height != 100 || !strings.Contains(said, "is cut") {
		t.Errorf("what no scrolling shows: %s", said)
	}
}

// lazyPage fills each section from the server once it is scrolled to.
func lazyPage(b *Browser) string {
	colour := b.Site.Handle(func(w http.ResponseWriter, _ *http.Request) { b.Site.WritePage(w, "#00f") })
	return `<meta name=viewport content="width=device-width"><body style="margin:0">
		<header style="position:fixed;inset:0 0 auto;height:50px;background:#f00"><input id=search aria-label=Search></header>
		<footer style="position:fixed;inset:auto 0 0;height:50px;background:#ff0"></footer>
		<script>
		const events = [];
		const watcher = new IntersectionObserver(all => all.filter(each => each.isIntersecting).forEach(async ({target}) => {
			target.style.background = await (await fetch('` + colour + `')).text();
			target.firstChild.textContent = 'Loaded ' + target.id;
		}));
		for (let i = 1; i <= 4; i++) document.write('<section id=s' + i + ' style="height:840px;padding-top:60px;transition:background .2s"><button>Empty</button></section>');
		document.querySelectorAll('section').forEach(each => watcher.observe(each));
		</script>`
}

func pictureOfLazyPage(t *testing.T, b *Browser) {
	for _, device := range []string{"none", "Pixel 7"} {
		tab := b.Open(t, "/plain.html")
		tab.Do(t, action.SetDevice{Name: device})
		tab.Do(t, action.Navigate{URL: b.Site.Main + b.Site.Page(lazyPage(b))})
		tab.Eval(t, `search.focus(); scrollTo(0, 300); await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
			for (const type of ['resize', 'focusout']) addEventListener(type, () => events.push(type))`)
		shoot(t, tab, action.Screenshot{})
		reply, picture, said := shoot(t, tab, action.Screenshot{FullPage: true, Labels: true})
		if reply.Truncated || *reply.LabelsCount != 5 {
			t.Errorf("%s: labels %+v: %s", device, reply.Annotations, said)
		}
		expectAt(t, reply, picture, 350, 25, pureRed)
		for y := 70.0; y < 3540; y += 20 {
			expectAt(t, reply, picture, 350, y, pureBlue)
		}
		expectAt(t, reply, picture, 350, 3575, pureYellow)
		tab.Expect(t, "[scrollY, document.activeElement.id, getComputedStyle(search.parentNode).opacity, ...events].join()", "300,search,1")
	}
}

// paneLayout is an app whose content scrolls between a header, a sidebar and a footer.
const paneLayout = `<style>html, body { height: 100%; margin: 0; overflow: hidden } #app { position: fixed; inset: 0; display: flex; flex-direction: column }</style>
	<div id=app><header style="height:60px;background:#00f"></header>
	<div style="display:flex;flex:1;min-height:0"><nav style="width:100px;background:#0f0">Menu</nav><main style="flex:1;overflow:auto">` + bands + `</main></div>
	<footer style="height:40px;background:#ff0">The end</footer></div>`

func framed(b *Browser, html string) string {
	return `<body style="margin:0"><iframe style="display:block;border:0;width:100%;height:100vh" src="{{cross}}` + b.Site.Page(html) + `"></iframe>`
}

func pictureOfPane(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, paneLayout)
	tab.Eval(t, "document.querySelector('main').scrollTop = 700")
	reply, picture, said := shoot(t, tab, action.Screenshot{FullPage: true})
	if reply.Truncated {
		t.Errorf("got %s", said)
	}
	expectAt(t, reply, picture, 300, 30, pureBlue)
	for band := range 8 {
		expectAt(t, reply, picture, 300, float64(60+band*500+250), color.RGBA{R: uint8(30 + band*30)})
		expectAt(t, reply, picture, 80, float64(60+band*500+250), pureGreen)
	}
	expectAt(t, reply, picture, 300, 4080, pureYellow)
	tab.Expect(t, "document.querySelector('main').scrollTop", "700")

	reply, picture, _ = shoot(t, b.OpenHTML(t, framed(b, `<body style="margin:0">`+bands)), action.Screenshot{FullPage: true})
	for band := range 8 {
		expectAt(t, reply, picture, 300, float64(band*500+250), color.RGBA{R: uint8(30 + band*30)})
	}
}
