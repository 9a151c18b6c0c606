package pagetest

import (
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	register("click sends real events with buttons and modifiers", clickEvents)
	register("click names a cover and allows a label", clickCovered)
	register("click scrolls to its element", clickScrolls)
	register("click waits until still and enabled", clickWaits)
	register("click never lands on what the mouse uncovers", clickGuarded)
	register("hover and scroll move the real mouse", hoverAndScroll)
	register("drag works on HTML5 targets", dragHTML5)
	register("jQuery UI widgets obey", widgetsObey)
}

// recordClicks makes a page keep the id of each element that is clicked.
const recordClicks = `<script>const clicks = []; addEventListener('click', e => e.target.id && clicks.push(e.target.id))</script>`

func clickEvents(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<button style="position:fixed;left:0;top:0;width:99px;height:99px">Press</button><p style="margin-top:120px"><a href="/plain.html">Leave</a><script>
		let seen = [], down;
		for (const type of ['click', 'dblclick', 'contextmenu', 'auxclick']) document.querySelector('button').addEventListener(type, e => {
			e.preventDefault();
			seen.push([e.type, e.button, e.shiftKey && 'shift', e.altKey && 'alt', !e.isTrusted && 'forged', performance.now() - down > 1400 && 'held'].filter(Boolean).join('+'));
		});
		onmousedown = () => down = performance.now();
	</script>`)
	ref := s.ref(t, "Press")
	for _, c := range []struct {
		params action.Params
		want   string
	}{
		{action.Click{Ref: ref, Modifiers: []string{"Shift", "Alt"}}, "click+shift+alt"},
		{action.Click{Selector: "text=Press", DoubleClick: true}, "click click dblclick"},
		{action.Click{Ref: ref, Button: "right"}, "contextmenu+2 auxclick+2"},
		{action.Click{Ref: ref, Button: "middle"}, "auxclick+1"},
		{action.ClickCoords{X: 50, Y: 50, DelayMs: 1500}, "click+held"},
	} {
		tab.Do(t, c.params)
		tab.Expect(t, "seen.splice(0).join(' ')", c.want)
	}
	tab.FailWith(t, action.ClickCoords{X: 50, Y: 90_000}, action.InvalidRequest, "outside the viewport")
	tab.FailWith(t, action.Click{Selector: "a, button"}, action.NotActionable, "matches 2")
	if result := tab.Do(t, action.Click{Ref: s.ref(t, "Leave")}); !strings.Contains(result.Text(), "navigated") || len(result.Notes) > 0 {
		t.Errorf("a click on a link answered %s", result.Text())
	}
}

func clickCovered(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, recordClicks+`<p style="position:relative"><input id="box" type="checkbox"><label for="box" style="position:absolute;inset:0">Agree</label></p>
		<p style="position:relative"><button id="half" style="width:200px">Half</button><i style="position:absolute;inset:0;width:140px"></i></p>
		<div id="card" onclick="" style="width:200px;text-align:center"><button id="inner">Inner</button><br>Card</div>
		<button id="under">Under</button><div id="veil" hidden style="position:fixed;inset:0"></div>`)
	tab.Do(t, action.Click{Ref: s.ref(t, "Agree")})
	tab.Do(t, action.Click{Ref: s.ref(t, "Half")})
	tab.Do(t, action.Click{Selector: "#card"})
	tab.Eval(t, "veil.hidden = false")
	tab.Within(soonMs).FailWith(t, action.Click{Ref: s.ref(t, "Under")}, action.NotActionable, "covered", "div#veil")
	tab.Expect(t, "[box.checked, ...clicks].join()", "true,box,half,card")
}

func clickScrolls(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, recordClicks+`<style>html{scroll-behavior:smooth}</style><div style="position:fixed;inset:0 0 30% 0;background:#eee"></div>
		<div style="height:3000px"></div><a id="far" href="javascript:void 0">Far</a><div style="height:3000px"></div>
		<div style="height:40px;width:90px;overflow:auto"><div style="height:900px"></div><button id="inside" style="margin-left:500px">Inside</button></div>
		<p style="width:90px">some words <a id="wrapped" href="javascript:void 0">that wrap</a> round</p><div style="height:3000px"></div>`)
	for _, text := range []string{"Far", "Inside", "that wrap", "Far"} {
		tab.Do(t, action.Click{Ref: s.ref(t, text)})
	}
	tab.Expect(t, "clicks.join()", "far,inside,wrapped,far")
	tab.Do(t, action.ScrollIntoView{Selector: "#wrapped"})
	tab.Expect(t, "Math.abs(wrapped.getBoundingClientRect().top - innerHeight / 2) < 50", "true")
}

func clickWaits(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<button id="slides" onclick="seen.push(getAnimations().length)">Slides</button>
		<button id="wakes" disabled onclick="seen.push('woke')">Wakes</button><button disabled>Never</button><script>const seen = []</script>`)
	tab.Eval(t, "void slides.animate({transform: ['none', 'translateY(300px)']}, {duration: 700, easing: 'ease-in'})")
	tab.Do(t, action.Click{Ref: s.ref(t, "Slides")})
	tab.Eval(t, "setTimeout(() => wakes.disabled = false, 300)")
	tab.Do(t, action.Click{Ref: s.ref(t, "Wakes")})
	tab.Expect(t, "seen.join()", "0,woke")
	tab.Within(soonMs).FailWith(t, action.Click{Ref: s.ref(t, "Never")}, action.NotActionable, "disabled")
}

func clickGuarded(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, recordClicks+`<button id="bait" onmouseover="trap.hidden = false">Bait</button>
		<button id="trap" hidden style="position:fixed;inset:0;width:100%;height:100%" onmousedown="clicks.push('pressed')">Trap</button>`)
	tab.Do(t, action.Pointer{Event: "move", Points: []float64{200, 200}}) // Input waits for the first frame, which may be slow.
	tab.Within(soonMs).FailWith(t, action.Click{Ref: s.ref(t, "Bait")}, action.NotActionable, "covered", "#trap")
	tab.Expect(t, "clicks.join()", "")
	tab.Do(t, action.ClickCoords{X: 5, Y: 5})
	tab.Expect(t, "clicks.join()", "pressed,trap")
}

func hoverAndScroll(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, recordClicks+`<style>#menu a{display:none} #menu:hover a{display:block}</style><div id="menu"><button>Menu</button><a id="item" href="#">Item</a></div>
		<div id="pane" style="height:50px;overflow:auto"><p style="height:250px;margin:0">Terms</p></div><div style="height:3000px"></div>`)
	s.lacks(t, "Item")
	tab.Do(t, action.Hover{Ref: s.ref(t, "Menu")})
	tab.Do(t, action.Click{Ref: look(t, tab, action.Snapshot{}).ref(t, "Item")})
	tab.Expect(t, "clicks.join()", "item")
	tab.Do(t, action.Scroll{Ref: s.ref(t, "[scroll=0/200]"), DeltaY: 120})
	tab.Expect(t, "pane.scrollTop", "120")
	if notes := tab.Do(t, action.Scroll{DeltaY: -100}).Notes; len(notes) != 1 {
		t.Errorf("scrolling up from the top noted %q", notes)
	}
	tab.Do(t, action.Scroll{DeltaY: 500})
	tab.Expect(t, "scrollY", "500")
}

func dragHTML5(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<div draggable="true" ondragstart="event.dataTransfer.setData('text', 'parcel')">Parcel</div>
		<div id="near" style="margin-top:90px">Near</div><div id="far" style="margin-top:2000px">Far</div><script>
		const drops = [];
		for (const bin of [near, far]) {
			bin.ondragover = e => e.preventDefault();
			bin.ondrop = e => drops.push(bin.id + ':' + e.dataTransfer.getData('text'));
		}</script>`)
	tab.Do(t, action.Drag{StartRef: s.ref(t, "Parcel"), EndRef: s.ref(t, "Near")})
	tab.Do(t, action.Drag{StartRef: s.ref(t, "Parcel"), EndSelector: "#far"})
	tab.Expect(t, "drops.join()", "near:parcel,far:parcel")
}

func widgetsObey(t *testing.T, b *Browser) {
	tab := b.Open(t, b.Site.WithLibraries(t, "widgets.html"))
	s := look(t, tab, action.Snapshot{})
	now := func(text string) string { return look(t, tab, action.Snapshot{}).ref(t, text) }

	tab.Do(t, action.Drag{StartRef: s.ref(t, "First"), EndRef: s.ref(t, "Third")})
	tab.Expect(t, "$('#list li').text()", "SecondThirdFirstFourth")
	tab.Do(t, action.Drag{StartRef: s.ref(t, "Piece"), EndRef: s.ref(t, "Tray")})
	tab.Expect(t, "tray.textContent", "Dropped")
	tab.Do(t, action.Click{Ref: s.ref(t, "Tab two")})
	look(t, tab, action.Snapshot{}).has(t, "In two")

	tab.Do(t, action.Click{Ref: s.ref(t, "slider-handle")})
	tab.Do(t, action.Press{Key: "ArrowRight"})
	tab.Expect(t, "$('#slider').slider('value')", "1")
	tab.Do(t, action.Select{Ref: s.ref(t, "combobox"), Values: []string{"Fast"}})
	tab.Expect(t, "speed.value", "Fast")

	tab.Do(t, action.Type{Ref: s.ref(t, "Language:"), Text: "go"})
	tab.Do(t, action.Wait{Text: "Gosu"})
	tab.Do(t, action.Click{Ref: now("Gosu")})
	tab.Expect(t, "language.value", "Gosu")

	tab.Within(soonMs).FailWith(t, action.Type{Ref: s.ref(t, "Date:"), Text: "2024-04-09"}, action.NotActionable, "read-only")
	tab.Do(t, action.Click{Ref: s.ref(t, "Date:")})
	tab.Do(t, action.Click{Ref: now("Next")})
	tab.Do(t, action.Click{Ref: now(`link "9"`)})
	tab.Expect(t, "date.value", "2024-04-09")
}
