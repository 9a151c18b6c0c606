//go:build integration && linux

package viewer_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

var shots = flag.String("shots", "", "a folder for a screenshot of each state, at both sizes, in light and dark")

type params map[string]any

// visitor is a person's own browser.
type visitor struct{ cdp.ByID }

func newVisitor(t *testing.T) visitor {
	// The proxy of a test has a certificate of its own. Without a locale, the browser opens no file whose name is not ASCII.
	return connectTo(t, testbed.StartChromium(t, "--ignore-certificate-errors", "LC_ALL=C.UTF-8").URL)
}

func connectTo(t *testing.T, address string) visitor {
	conn, err := cdp.Dial(t.Context(), cdp.Endpoint{URL: address})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return visitor{cdp.ByID{Conn: conn}}
}

// person is one tab of it.
type person struct {
	t *testing.T
	visitor
	target, session string
	phone           bool
}

const desktop, phone = false, true

// open gives the link a window of its own. With stranger, that shares no storage with the others.
func (v visitor) open(t *testing.T, link string, onPhone, stranger bool) *person {
	t.Helper()
	tab := params{"url": "about:blank", "newWindow": true}
	if stranger {
		var made struct {
			ID string `json:"browserContextId"`
		}
		must(t, v.Call(t.Context(), "", "Target.createBrowserContext", nil, &made))
		tab["browserContextId"] = made.ID
	}
	var created struct {
		ID string `json:"targetId"`
	}
	must(t, v.Call(t.Context(), "", "Target.createTarget", tab, &created))
	p := v.attach(t, created.ID)
	t.Cleanup(p.close)
	p.resize(onPhone, 0)
	p.do("Emulation.setFocusEmulationEnabled", params{"enabled": true})
	p.do("Page.navigate", params{"url": link})
	return p
}

func (v visitor) attach(t *testing.T, id string) *person {
	session, err := v.Attach(t.Context(), id)
	must(t, err)
	return &person{t: t, visitor: v, target: id, session: session}
}

// in is the same tab, for a subtest.
func (p *person) in(t *testing.T) *person {
	same := *p
	same.t = t
	return &same
}

func (p *person) close() {
	_ = p.Call(context.Background(), "", "Target.closeTarget", params{"targetId": p.target}, nil) // It may be closed.
}

func (p *person) do(method string, arguments params) {
	p.t.Helper()
	must(p.t, p.Call(p.t.Context(), p.session, method, arguments, nil))
}

const screenHeight = 720

// resize takes the height that a phone's keyboard covers.
func (p *person) resize(onPhone bool, keyboard int) {
	size := params{"width": 1100, "height": screenHeight, "deviceScaleFactor": 1, "mobile": false}
	if p.phone = onPhone; onPhone {
		size = params{"width": 390, "height": screenHeight - keyboard, "deviceScaleFactor": 2, "mobile": true}
	}
	p.do("Emulation.setTouchEmulationEnabled", params{"enabled": onPhone, "maxTouchPoints": 5})
	p.do("Emulation.setDeviceMetricsOverride", size)
}

func (p *person) try(script string, into any) error {
	var answer struct {
		Result struct {
			Value       any    `json:"value"`
			Description string `json:"description"`
		} `json:"result"`
		Exception *struct{} `json:"exceptionDetails"`
	}
	err := p.Call(p.t.Context(), p.session, "Runtime.evaluate", params{"expression": script, "returnByValue": true, "awaitPromise": true, "userGesture": true}, &answer)
	if err != nil || answer.Exception != nil {
		return fmt.Errorf("%s: %v %s", script, err, answer.Result.Description) //nolint:errorlint // It may be nil.
	}
	encoded, _ := json.Marshal(answer.Result.Value)
	return json.Unmarshal(encoded, into)
}

func evaluate[T any](p *person, script string) (value T) {
	p.t.Helper()
	must(p.t, p.try(script, &value))
	return value
}

func (p *person) until(condition string) {
	p.t.Helper()
	eventually(p.t, func() error {
		var holds bool
		if err := p.try("(async () => !!("+condition+"))()", &holds); err != nil || holds {
			return err
		}
		var text string
		_ = p.try(`(c => document.body.innerText + "\nThe last notice: " + document.getElementById("notice").textContent +
			"\nThe picture is " + [c.width, c.height] + " in " + [c.parentNode.clientWidth, c.parentNode.clientHeight])(document.querySelector("canvas"))`, &text)
		return fmt.Errorf("%s is false. The page says:\n%s", condition, text)
	})
}

func (p *person) sees(text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// seesForm waits for form.html's background in the picture.
func (p *person) seesForm() {
	p.t.Helper()
	p.until(`(([r, g, b]) => Math.hypot(r - 220, g - 232, b - 245) < 8)((c => c.getContext("2d").getImageData(c.width - 30, c.height - 5, 1, 1).data)(document.querySelector("canvas")))`)
}

// hasControl waits until the page has been laid out for this screen.
func (p *person) hasControl() {
	p.t.Helper()
	p.sees("You have control")
	p.showsWholePicture()
}

func (p *person) showsWholePicture() {
	p.t.Helper()
	p.until(`(c => c.width === c.parentNode.clientWidth * devicePixelRatio && c.height === c.parentNode.clientHeight * devicePixelRatio)(document.querySelector("canvas"))`)
}

func (p *person) touch(kind string, points ...params) {
	p.t.Helper()
	p.do("Input.dispatchTouchEvent", params{"type": kind, "touchPoints": append([]params{}, points...)})
}

func (p *person) pressAt(x, y float64, count int) {
	p.t.Helper()
	if p.phone {
		// Together, since a busy machine would make a long press of it.
		down := p.Session(target.SessionID(p.session)).Start(p.t.Context(), "Input.dispatchTouchEvent", params{"type": "touchStart", "touchPoints": []params{{"x": x, "y": y}}})
		p.touch("touchEnd")
		must(p.t, down.Wait(p.t.Context(), nil))
		return
	}
	p.mouse("mousePressed", x, y, count)
	p.mouse("mouseReleased", x, y, count)
}

func (p *person) mouse(kind string, x, y float64, count int) {
	p.t.Helper()
	p.do("Input.dispatchMouseEvent", params{"type": kind, "x": x, "y": y, "button": "left", "clickCount": count})
}

// find waits for a button of the viewer, by its text or its label.
func (p *person) find(label string) (x, y float64) {
	p.t.Helper()
	button := fmt.Sprintf(`[...document.querySelectorAll("button:enabled")].findLast((b) => b.checkVisibility() && [b.id, b.innerText, b.ariaLabel].includes(%q))`, label)
	p.until(button)
	at := evaluate[[2]float64](p, "(b => [b.x + b.width / 2, b.y + b.height / 2])("+button+".getBoundingClientRect())")
	return at[0], at[1]
}

func (p *person) press(label string) {
	p.t.Helper()
	x, y := p.find(label)
	p.pressAt(x, y, 1)
}

func (p *person) screenTop() float64 {
	return evaluate[float64](p, `document.getElementById("screen").getBoundingClientRect().top`)
}

// click presses a control of form.html, through the picture.
func (p *person) click(name string) {
	p.t.Helper()
	p.until(`document.getElementById("question").hidden`)
	x, y := placeOf(name)
	p.pressAt(x, y+p.screenTop(), 1)
}

// insert gives text as a phone's keyboard does, with no key.
func (p *person) insert(text string) { p.do("Input.insertText", params{"text": text}) }

const meta, control = 4, 2

var keyCodes = map[string]int{"Tab": 9, "Enter": 13, "End": 35}

func (p *person) key(key string, modifiers int, commands ...string) {
	p.t.Helper()
	event := params{"type": "rawKeyDown", "key": key, "code": key, "windowsVirtualKeyCode": keyCodes[key], "modifiers": modifiers, "commands": append([]string{}, commands...)}
	if len(key) == 1 {
		event["code"], event["windowsVirtualKeyCode"] = "Key"+strings.ToUpper(key), strings.ToUpper(key)[0]
	}
	if key == "Enter" {
		event["type"], event["text"] = "keyDown", "\r"
	}
	p.do("Input.dispatchKeyEvent", event)
	event["type"], event["commands"] = "keyUp", []string{}
	p.do("Input.dispatchKeyEvent", event)
}

// copy puts text on the person's own clipboard.
func (p *person) copy(text string) {
	p.t.Helper()
	evaluate[any](p, fmt.Sprintf("navigator.clipboard.writeText(%q)", text))
}

func (p *person) paste(text string) {
	p.t.Helper()
	p.copy(text)
	p.key("v", control, "paste")
}

func (p *person) handBack() {
	p.t.Helper()
	p.press("Hand back")
	p.sees("Watching the agent")
}

// shoot checks that nothing sticks out of the screen, and with -shots keeps pictures of this state.
func (p *person) shoot(name string) {
	p.t.Helper()
	p.until(`[...document.querySelectorAll("header *, #bar > *, footer *, .card, #notice, #ended")].every((el) => {
		const box = el.getBoundingClientRect();
		return box.left >= 0 && box.right <= innerWidth + 1 && box.bottom <= innerHeight + 1;
	})`)
	if *shots == "" {
		return
	}
	sizes := []bool{!p.phone, p.phone}
	if strings.HasPrefix(name, "keyboard") {
		sizes = sizes[1:]
	}
	for _, onPhone := range sizes {
		if len(sizes) > 1 {
			p.resize(onPhone, 0)
		}
		evaluate[any](p, "new Promise((resolve) => setTimeout(resolve, 1500))")
		for _, scheme := range []string{"dark", "light"} {
			p.do("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
			var shot struct {
				PNG []byte `json:"data"`
			}
			must(p.t, p.Call(p.t.Context(), p.session, "Page.captureScreenshot", nil, &shot))
			file := fmt.Sprintf("%s-%s-%s.png", name, map[bool]string{desktop: "desktop", phone: "phone"}[onPhone], scheme)
			must(p.t, os.WriteFile(filepath.Join(*shots, file), shot.PNG, 0o644))
		}
	}
}

// onFileChooser stands in for the window of the person's own picker.
func (p *person) onFileChooser(opened chan<- int) {
	cdp.OnAs(p.Session(target.SessionID(p.session)), "Page.fileChooserOpened", func(e *struct {
		Node int `json:"backendNodeId"`
	}) {
		opened <- e.Node
	})
	p.do("Page.enable", nil)
	p.do("Page.setInterceptFileChooserDialog", params{"enabled": true})
}
