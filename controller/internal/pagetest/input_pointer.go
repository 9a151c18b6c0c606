package pagetest

import (
	"fmt"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	registerPage("input: select never guesses", selectNeverGuesses)
	registerPage("input: select works on drawn lists", selectDrawn)
	registerPage("input: select searches a list that will not hold still", selectUnsteady)
	registerPage("input: a ref does not survive its row being reused", refsOfReusedRows)
	registerPage("input: what a person can click is not refused", clickLikeAPerson)
	registerPage("input: drag holds and says what came of it", dragIsJudged)
	registerPage("input: a phone gets touch", phoneGetsTouch)
	registerPage("input: the mouse follows a path", mouseFollowsPath)
}

func selectNeverGuesses(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<select id=month></select><script>for (let i = 0; i < 12; i++) month.add(new Option(i + 1, i))</script>
		<select id=town><option value="">None<option value=p>Paris<option value=il>Springfield<option value=ma>Springfield<option value=p>Paris</select>
		<select id=extras multiple onchange="changes++"><option selected>Insurance<option>Gift wrap</select><script>let changes = 0</script>`)
	choose := func(selector string, values ...string) action.Select {
		return action.Select{Selector: selector, Values: append([]string{}, values...)}
	}
	tab.FailWith(t, choose("#month", "3"), action.InvalidRequest, `"label=3" chooses "3"`, `"value=3" chooses "4"`)
	tab.FailWith(t, choose("#town", "Springfield"), action.InvalidRequest, "value=il", "value=ma")
	tab.FailWith(t, choose("#month"), action.InvalidRequest, "no blank")
	tab.Expect(t, "month.value + town.value", "0")
	for _, c := range []struct{ id, value, want string }{
		{"month", "label=3", "2"}, {"month", "value=3", "3"}, {"month", "12", "11"}, {"town", "Paris", "p"}, {"town", "index=2", "il"}, {"town", "", ""},
	} {
		quietly(t, tab, choose("#"+c.id, c.value))
		tab.Expect(t, c.id+".value", c.want)
	}
	for _, params := range []action.Select{choose("#extras"), choose("#extras", "Gift wrap"), choose("#extras", "")} {
		quietly(t, tab, params)
	}
	tab.Expect(t, "[extras.selectedOptions.length, changes].join()", "0,3")
}

func selectDrawn(t *testing.T, b *Browser) {
	tab := b.Open(t, "/virtual-listbox-select.html")
	says(t, tab, action.Select{Selector: "#country", Values: []string{"Chile"}}, "does not show it")
	tab.Do(t, action.Select{Selector: "#country", Values: []string{"Belgium"}})
	tab.Within(soonMs).FailWith(t, action.Select{Selector: "#country", Values: []string{"Peru"}}, action.NotActionable, "list is open", `"Denmark"`)
	saw(t, tab, "chose Chile", "chose Belgium")

	tab = b.Open(t, "/combobox-links.html")
	tab.Eval(t, "void (m.onclick = e => window.chosen = e.target.text)")
	tab.Do(t, action.Select{Selector: "#c", Values: []string{"bug"}})
	tab.Expect(t, "chosen", "bug")

	tab = b.OpenHTML(t, `<div id=list role=listbox style="height:100px;overflow:auto;position:relative"><div style="height:6000px"></div></div>
		<div id=tags role=listbox aria-multiselectable=true onclick="event.target.ariaSelected = event.target.ariaSelected !== 'true'">
			<p role=option aria-selected=true>Red<p role=option aria-selected=true>Green<p role=option>Blue</div><script>
		let chosen;
		const rows = Array.from({length: 7}, () => list.appendChild(Object.assign(document.createElement('div'), {role: 'option', style: 'position:absolute;height:20px'})));
		(list.onscroll = () => rows.forEach((row, k) => {
			const i = Math.min(299, Math.floor(list.scrollTop / 20) + k);
			row.hidden = i < 299 ? false : row.previousSibling.textContent == 'Item 299';
			Object.assign(row, {textContent: 'Item ' + i, ariaSelected: chosen == 'Item ' + i}).style.top = i * 20 + 'px';
		}))();
		list.onclick = e => { chosen = e.target.textContent; list.onscroll() }</script>`)
	for _, value := range []string{"Item 250", "Item 3"} {
		quietly(t, tab, action.Select{Selector: "#list", Values: []string{value}})
		tab.Expect(t, "chosen", value)
	}
	const ticked = "[...tags.querySelectorAll('[aria-selected=true]')].map(el => el.textContent).join()"
	quietly(t, tab, action.Select{Selector: "#tags", Values: []string{"Green", "Blue"}})
	tab.Expect(t, ticked, "Green,Blue")
	quietly(t, tab, action.Select{Selector: "#tags", Values: []string{}})
	tab.Expect(t, ticked, "")

	// A name with a button beside the list is no chip of it.
	tab = b.OpenHTML(t, `<div style="border:solid"><span>Alice <button class=delete onclick="deleted = true">x</button></span>
		<button role=combobox id=rank aria-controls=ranks onclick="ranks.hidden = false">Guest</button></div>
		<ul id=ranks hidden onclick="rank.textContent = event.target.textContent; hidden = true"><li>Guest</li><li>Owner</li></ul><script>let deleted = false</script>`)
	quietly(t, tab, action.Select{Selector: "#rank", Values: []string{"Owner"}})
	tab.Expect(t, "rank.textContent + deleted", "Ownerfalse")
}

func selectUnsteady(t *testing.T, b *Browser) {
	for habit, value := range map[string]string{"lags": "Item 7", "returns": "Item 2", "changes": "Other 2"} {
		tab := b.Open(t, "/unsteady-virtual-list.html?"+habit)
		quietly(t, tab.Within(20_000), action.Select{Selector: "#list", Values: []string{value}})
		tab.Expect(t, "chosen", value)
	}
}

func refsOfReusedRows(t *testing.T, b *Browser) {
	tab := b.Open(t, "/recycled-row-times.html")
	book := look(t, tab, action.Snapshot{}).ref(t, `"Book"`)
	tab.Do(t, action.Scroll{Selector: "#slots", DeltaY: 400})
	tab.FailWith(t, action.Click{Ref: book}, action.StaleRef, "06:00", "08:30")

	tab = b.OpenHTML(t, `<ul id=list><li><span></span> <button>Go</button><li><span></span> <button>Go</button></ul>`)
	show := func(first, second string) {
		tab.Eval(t, fmt.Sprintf("[%q, %q].forEach((text, i) => list.children[i].firstChild.textContent = text)", first, second))
	}
	for _, c := range []struct {
		before, after [2]string
		stale         bool
	}{
		{[2]string{"Departs 06:00", "Departs 06:15"}, [2]string{"Departs 08:30", "Departs 08:45"}, true},
		{[2]string{"v1.2", "v1.3"}, [2]string{"v1.4", "v1.5"}, true},
		{[2]string{"web 10.0.0.1", "db 10.0.0.2"}, [2]string{"web 10.0.0.7", "db 10.0.0.8"}, true},
		{[2]string{"Order 1", "Order 2"}, [2]string{"Order 11", "Order 12"}, true},
		{[2]string{"Tea 1.20", "Jam 3.10"}, [2]string{"Tea 1.25", "Jam 3.15"}, false},
		{[2]string{"06:00 for 9.50", "06:15 for 9.50"}, [2]string{"06:00 for 9.90", "06:15 for 9.90"}, false},
		{[2]string{"Likes: 0", "Likes: 0"}, [2]string{"Likes: 1", "Likes: 0"}, false},
	} {
		show(c.before[0], c.before[1])
		click := action.Click{Ref: look(t, tab, action.Snapshot{}).ref(t, `"Go"`)}
		tab.Do(t, click)
		show(c.after[0], c.after[1])
		if _, err := tab.Try(t, click); (err != nil) != c.stale {
			t.Errorf("%q became %q: %v", c.before, c.after, err)
		}
	}
}

func clickLikeAPerson(t *testing.T, b *Browser) {
	tab := b.Open(t, "/link-inner-no-pointer.html")
	quietly(t, tab, action.Click{Selector: "text=Blue kettle"})
	tab.Expect(t, "location.hash", "#opened")

	tab = b.Open(t, "/svg-node.html")
	quietly(t, tab, action.Click{Selector: "text=function 1"})
	tab.Expect(t, "o.textContent", "clicked")
	tab.Eval(t, `document.body.insertAdjacentHTML('beforeend', '<div style="position:fixed;inset:0"></div>')`)
	tab.Within(soonMs).FailWith(t, action.Click{Selector: "text=function 1"}, action.NotActionable, "covered")
	tab.Expect(t, "pane.scrollLeft + pane.scrollTop", "0")

	tab = b.Open(t, "/scroll-to-hidden.html")
	quietly(t, tab, action.ScrollIntoView{Selector: "#late"})
	tab.Do(t, action.Wait{Text: "Prices"})
	quietly(t, b.Open(t, "/scroll-to-hidden.html"), action.Click{Selector: "#late"})

	tab = b.OpenHTML(t, `<style>a::after { content: ""; position: absolute; inset: 0 }</style><div style="position:relative"><p>Red mug</p><a href=#mug>More</a></div>
		<div onclick=""><button style="pointer-events:none">Off</button></div>`)
	quietly(t, tab, action.Click{Selector: "text=Red mug"})
	tab.Expect(t, "location.hash", "#mug")
	tab.Within(soonMs).FailWith(t, action.Click{Selector: "button"}, action.NotActionable, "pointer-events")
}

func dragIsJudged(t *testing.T, b *Browser) {
	tab := b.Open(t, "/drag-needs-hold.html")
	says(t, tab, action.Drag{StartSelector: "#card", EndSelector: "#done"}, "nothing moved")
	saw(t, tab, "dropped on done")

	tab = b.OpenHTML(t, `<style>div { padding: 20px; margin: 30px; user-select: none }</style><div id=parcel draggable=true>Parcel</div><div id=wall>Wall</div>
		<div id=card onpointerdown="down = event.timeStamp" onpointerleave="held = event.timeStamp - down > 290">Card</div><div id=tray onpointerup="held && this.append(card)">Tray</div>
		<script>let down, held</script>`)
	tab.FailWith(t, action.Drag{StartSelector: "#parcel", EndSelector: "#wall"}, action.NotActionable, "refused")
	quietly(t, tab, action.Drag{StartSelector: "#card", EndSelector: "#tray", DelayMs: 300})
	tab.Expect(t, "card.parentNode.id", "tray")
}

func phoneGetsTouch(t *testing.T, b *Browser) {
	tab := b.Open(t, "/plain.html")
	tab.Do(t, action.SetDevice{Name: "iPhone 14"})
	tab.Do(t, action.Navigate{URL: b.Site.Main + "/phone-gets-no-touch.html"})
	quietly(t, tab, action.Click{Selector: "#menu"})
	saw(t, tab, "listening for touchend", "menu opened")

	for _, viewport := range []string{`<meta name=viewport content="width=device-width">`, ""} {
		tab.Do(t, action.Navigate{URL: b.Site.Main + b.Site.Page(viewport+`<p style="margin-left:60%"><button id=plain onclick="seen.push(event.pointerType)">Plain</button>
			<p><button id=own ontouchend="seen.push('own'); return false">Own</button>
			<p id=card style="touch-action:none;height:99px" ontouchmove="style.marginLeft = '9px'">Card<p id=tray>Tray</p><script>const seen = []</script>`)})
		for _, selector := range []string{"#plain", "#plain", "#own"} {
			quietly(t, tab, action.Click{Selector: selector})
		}
		tab.Expect(t, "seen.join()", "touch,touch,own")
		quietly(t, tab, action.Drag{StartSelector: "#card", EndSelector: "#tray"})
	}
}

func mouseFollowsPath(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<body style="margin:0"><canvas width=300 height=200 style="display:block"></canvas><input id=level type=range value=0 style="width:200px;height:20px;margin:0;display:block">
		<script>const seen = []; onpointerdown = onpointerup = onpointermove = e => seen.push([e.type.slice(7), e.x, e.y, e.buttons].join(' '))</script>`)
	tab.FailWith(t, action.Pointer{Event: "up"}, action.InvalidRequest, "no mouse button")
	tab.FailWith(t, action.Pointer{Event: "drag", Points: []float64{1, 1, 5, 90_000}}, action.InvalidRequest, "outside the viewport")
	quietly(t, tab, action.Pointer{Event: "down", Points: []float64{10, 10}})
	quietly(t, tab, action.Pointer{Event: "move", Points: []float64{70, 10, 70, 70}})
	quietly(t, tab, action.Pointer{Event: "up"})
	tab.Expect(t, "seen.filter(e => !e.startsWith('move') || /70 10|70 40/.test(e)).join()", "down 10 10 1,move 70 10 1,move 70 40 1,up 70 70 0")
	quietly(t, tab, action.Pointer{Event: "drag", Points: []float64{8, 210, 100, 210}})
	tab.Expect(t, "level.value", "50")
	tab.Do(t, action.Pointer{Event: "down", Points: []float64{10, 10}})
	says(t, tab, action.Click{Selector: "canvas"}, "released")
}
