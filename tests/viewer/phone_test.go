//go:build integration && linux

package viewer_test

import (
	"fmt"
	"testing"
	"time"
)

const hasKeyboard = `document.activeElement.id === "keys"`

func TestOnAPhone(t *testing.T) {
	a := newAgent(t)
	s := a.site
	a.load(t)
	const measure = "[innerWidth, innerHeight, visualViewport.scale, devicePixelRatio, navigator.maxTouchPoints].join()"
	before := a.do("evaluate", "--fn", measure)
	p := newVisitor(t).open(t, a.handoff("--reason", reason).Link, phone, false)
	// The viewer passes through other layouts as a keyboard comes and goes, so each try measures it again.
	fitted := func(keyboard int) {
		t.Helper()
		p.until(fmt.Sprint("document.body.clientHeight === ", screenHeight-keyboard))
		p.showsWholePicture()
		eventually(t, func() error {
			_, err := s.take(evaluate[string](p, "(s => `size=${s.clientWidth}x${s.clientHeight}`)(document.getElementById('screen'))"))
			return err
		})
	}
	p.hasControl()
	fitted(0)
	p.until("!(" + hasKeyboard + ")")

	t.Log("The agent has run script here, so a password waits for a reload.")
	p.click("password")
	p.until(hasKeyboard)
	p.insert("x")
	p.sees("Reload before you enter a password")
	p.shoot("hold")
	p.press("Reload the page")
	s.await(t, "loaded")

	t.Log("The keyboard comes up during the tap itself, as iOS requires, and only for a field.")
	p.click("background")
	s.await(t, "touched")
	p.until("!(" + hasKeyboard + `) && document.getElementById("target").textContent === "No field is selected"`)
	evaluate[any](p, `addEventListener("touchend", () => (window.duringTap = `+hasKeyboard+`))`)
	p.click("name")
	p.until("duringTap")

	t.Log("With the keyboard up, the page has most of what is left, and the site is in sight.")
	p.resize(phone, 320)
	fitted(320)
	p.until(`document.getElementById("screen").clientHeight >= 280`)
	p.sees("localhost")
	p.do("Input.imeSetComposition", params{"text": "Zoëe", "selectionStart": 4, "selectionEnd": 4})
	p.press("Next")
	s.await(t, "name=Zoëe")
	p.click("name")
	p.key("a", control)
	p.insert("Zoë!")
	evaluate[any](p, `document.execCommand("delete")`) // A phone's Backspace is no key.
	s.await(t, "name=Zoë")
	p.press("Next")

	t.Log("A password is pasted, and the viewer neither shows nor holds it.")
	p.copy("from the vault")
	p.press("Paste")
	p.sees("Paste into localhost")
	p.shoot("keyboard-paste")
	p.key("v", control, "paste")
	s.await(t, "password=from the vault")
	p.click("password")
	p.key("End", 0)
	p.insert("7")
	s.await(t, "password=from the vault7")
	p.shoot("keyboard")
	p.until(`!document.querySelector("form, [type=password]") && [...document.querySelectorAll("input")].every((el) => !/vault|7/.test(el.value))`)
	p.press("Keyboard")
	p.resize(phone, 0)
	fitted(0)

	t.Log("One finger scrolls, and two zoom.")
	top := p.screenTop()
	// A touch is lost if it lands while either browser lays its page out anew, so a person would try again.
	gesture := func(effect string, fingers func(step float64) []params) {
		t.Helper()
		eventually(t, func() error {
			p.touch("touchStart", fingers(0)...)
			for step := 1.0; step <= 10; step++ {
				p.touch("touchMove", fingers(step)...)
			}
			p.touch("touchEnd")
			return within(10*time.Second, func() error { _, err := s.take(effect); return err })
		})
	}
	gesture("scrolled", func(step float64) []params { return []params{{"x": 200, "y": top + 450 - 33*step}} })
	pinch := func(step float64) []params {
		apart := 30 + 12*step
		return []params{{"x": 195 - apart, "y": top + 400, "id": 0}, {"x": 195 + apart, "y": top + 400, "id": 1}}
	}
	gesture("zoomed", pinch)

	t.Log("The agent gets its own screen back.")
	p.handBack()
	s.await(t, "password=")
	contains(t, a.do("snapshot"), "Zoë")
	a.Fail("the script did not run", "evaluate", "--fn", measure)
	a.load(t)
	if after := a.do("evaluate", "--fn", measure); after != before {
		t.Errorf("the page measured %s, and now %s", before, after)
	}

	t.Log("Also on a page that it does not load again.")
	a.handoff("--reason", reason)
	p.hasControl()
	gesture("zoomed", pinch)
	p.handBack()
	contains(t, a.do("evaluate", "--fn", measure), before)
}
