package pagetest

import (
	"crypto/sha256"
	"fmt"
	"image"
	"image/color"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	register("upload delivers the bytes by every way", uploadDelivers)
	register("screenshot shows the viewport or an element with labels", screenshotShows)
	register("screenshot of a tall page is bounded and says so", screenshotTall)
}

func uploadDelivers(t *testing.T, b *Browser) {
	content := make([]byte, 1_200_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	for name, data := range map[string][]byte{"résumé 1.pdf": content, "empty.txt": nil} {
		if err := os.WriteFile(filepath.Join(b.UploadsDir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	receive := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
		hash := sha256.New()
		_, _ = io.Copy(hash, r.Body)
		b.Site.record(fmt.Sprintf("%s %x", r.FormValue("file"), hash.Sum(nil)))
	})
	// As real pages do, this one empties the input once it has the files.
	script := `<script>const send = (input, way) => {
			for (const file of input.files) fetch('` + receive + `?file=' + encodeURIComponent([way, file.name, file.type].join(' ')), {method: 'POST', body: file});
			input.value = '';
		};
		const pick = way => Object.assign(document.createElement('input'), {type: 'file', onchange: e => send(e.target, way)}).click()</script>`
	tab, s := openAndLook(t, b, script+`<input type="file" aria-label="Plain" onchange="send(this, 'input')"><input id="many" type="file" multiple hidden onchange="send(this, 'hidden')">
		<button onclick="pick('button')">Choose</button><button onclick="pick('armed')">Later</button><button>Idle</button>
		<iframe src="{{cross}}`+b.Site.Page(script+`<button onclick="pick('frame')">Framed</button>`)+`"></iframe>`)
	one, both := []string{"résumé 1.pdf"}, []string{"résumé 1.pdf", "empty.txt"}

	tab.Do(t, action.Upload{Paths: one, InputRef: s.ref(t, "Plain")})
	tab.Do(t, action.Upload{Paths: both, Element: "#many"})
	tab.Do(t, action.Upload{Paths: one, Ref: s.ref(t, `"Choose"`)})
	tab.Do(t, action.Upload{Paths: one, Ref: s.ref(t, "Framed")})
	tab.Do(t, action.Upload{Paths: one})
	tab.Do(t, action.Click{Ref: s.ref(t, "Later")})
	for _, way := range []string{"input", "hidden", "button", "frame", "armed"} {
		b.Site.AwaitSeen(t, fmt.Sprintf("%s résumé 1.pdf application/pdf %x", way, sha256.Sum256(content)))
	}
	b.Site.AwaitSeen(t, fmt.Sprintf("hidden empty.txt text/plain %x", sha256.Sum256(nil)))

	if said := tab.Do(t, action.Click{Ref: s.ref(t, "Later")}).Text(); !strings.Contains(said, "upload") {
		t.Errorf("a click that opened a file chooser answered %s", said)
	}
	tab.Do(t, action.Upload{Paths: []string{"empty.txt"}})
	b.Site.AwaitSeen(t, fmt.Sprintf("armed empty.txt text/plain %x", sha256.Sum256(nil)))
	tab.FailWith(t, action.Upload{Paths: both, InputRef: s.ref(t, "Plain")}, action.NotActionable, "one file")
	tab.FailWith(t, action.Upload{Paths: one, InputRef: s.ref(t, "Idle")}, action.NotActionable, "not a file input")
}

// shoot takes a screenshot and decodes its file.
func shoot(t *testing.T, tab *Tab, params action.Screenshot) (*action.ScreenshotReply, image.Image, string) {
	t.Helper()
	result := tab.Do(t, params)
	reply := result.Reply.(*action.ScreenshotReply)
	file, err := os.Open(reply.Path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	picture, _, err := image.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	if size := picture.Bounds().Size(); size != image.Pt(reply.Width, reply.Height) || max(size.X, size.Y) > 2000 {
		t.Fatalf("the picture is %v, and the reply says %dx%d", size, reply.Width, reply.Height)
	}
	return reply, picture, result.Text()
}

func expectColour(t *testing.T, picture image.Image, x, y int, want color.RGBA) {
	t.Helper()
	got := color.RGBAModel.Convert(picture.At(x, y)).(color.RGBA)
	near := func(a, b uint8) bool { return max(a, b)-min(a, b) <= 4 }
	if !near(got.R, want.R) || !near(got.G, want.G) || !near(got.B, want.B) {
		t.Errorf("the pixel at %d,%d is %v, want %v", x, y, got, want)
	}
}

func screenshotShows(t *testing.T, b *Browser) {
	blue, green := color.RGBA{B: 255}, color.RGBA{G: 255}
	frame := b.Site.Page(`<button aria-label="Framed" style="width:60px;height:40px;border:0;background:#0f0"></button>`)
	tab, s := openAndLook(t, b, `<body style="margin:0"><button aria-label="Blue" style="margin:30px;width:80px;height:50px;border:0;background:#00f"></button>
		<iframe src="{{cross}}`+frame+`"></iframe><div style="height:2000px"></div><button id="low" style="display:block;width:70px;height:1200px;border:0;background:#0f0"></button>`)

	reply, picture, _ := shoot(t, tab, action.Screenshot{Labels: true})
	if *reply.LabelsCount != 2 || *reply.LabelsSkipped != 1 {
		t.Fatalf("labels %+v, %d skipped", reply.Annotations, *reply.LabelsSkipped)
	}
	for i, want := range []color.RGBA{blue, green} {
		a := reply.Annotations[i]
		if a.Ref != s.ref(t, a.Name) {
			t.Errorf("the label %+v has another ref than the snapshot", a)
		}
		expectColour(t, picture, int(a.Box.X+a.Box.Width/2), int(a.Box.Y+a.Box.Height/2), want)
		expectColour(t, picture, int(a.Box.X+a.Box.Width/2), int(a.Box.Y+a.Box.Height-1), color.RGBA{R: 0xd0, G: 0x20})
	}
	for _, c := range []struct {
		params action.Screenshot
		size   image.Point
		colour color.RGBA
	}{
		{action.Screenshot{Element: "#low"}, image.Pt(70, 1200), green},
		{action.Screenshot{Ref: s.ref(t, "Framed")}, image.Pt(60, 40), green},
		{action.Screenshot{Ref: s.ref(t, "Blue"), Type: "jpeg"}, image.Pt(80, 50), blue},
	} {
		_, picture, _ := shoot(t, tab, c.params)
		if off := picture.Bounds().Size().Sub(c.size); off.X < 0 || off.X > 1 || off.Y < 0 || off.Y > 1 {
			t.Errorf("%+v is %v, want %v", c.params, picture.Bounds().Size(), c.size)
		}
		expectColour(t, picture, 9, 9, c.colour)
		expectColour(t, picture, c.size.X-9, c.size.Y-9, c.colour)
	}
}

func screenshotTall(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<body style="margin:0"><script>
		for (let band = 0; band < 20; band++) document.write('<div style="height:1000px;background:rgb(' + band * 12 + ',0,0)"></div>')</script>`)
	for _, firstBand := range []int{0, 12} {
		tab.Eval(t, fmt.Sprintf("scrollTo(0, %d)", firstBand*1000))
		reply, picture, said := shoot(t, tab, action.Screenshot{FullPage: true})
		if !reply.Truncated || !strings.Contains(said, "is cut") || !strings.Contains(said, "is scaled") {
			t.Errorf("the result does not say what was done: %s", said)
		}
		for band := range 8 {
			expectColour(t, picture, 20, band*250+125, color.RGBA{R: uint8((firstBand + band) * 12)})
		}
	}
}
