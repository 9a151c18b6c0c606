//go:build openclaw

package faces

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// exchanges are sent to both, in order. In a body, SITE is the library, and «Name» the ref of that name in the side's
// own last snapshot.
var exchanges = []string{
	`GET /`, `GET /tabs`, `GET /profiles`, `POST /start`, `GET /`, `GET /doctor`,
	`POST /tabs/open {"url": "SITE", "label": "library"}`, `GET /tabs`,
	`POST /tabs/action {"action": "list"}`, `POST /tabs/action {"action": "new", "label": "spare"}`,
	`POST /tabs/action {"action": "label", "targetId": "spare", "label": "extra"}`, `DELETE /tabs/extra`,
	`POST /tabs/focus {"targetId": "library"}`, `POST /navigate {"url": "SITE"}`,
	`GET /snapshot?format=aria`, `GET /snapshot?format=ai`, `GET /snapshot?format=ai&maxChars=100`,
	`GET /snapshot?format=ai&labels=true`, `GET /snapshot?format=ai&interactive=true`, `GET /text`,
	`POST /act {"kind": "type", "ref": "«Title»", "text": "Dune"}`,
	`POST /act {"kind": "fill", "fields": [{"ref": "«Title»", "value": "Emma"}]}`,
	`POST /act {"kind": "select", "ref": "«Shelf»", "values": ["Science"]}`,
	`POST /act {"kind": "click", "ref": "«Reserve»"}`, `POST /act {"kind": "hover", "ref": "«Reserve»"}`,
	`POST /act {"kind": "scrollIntoView", "ref": "«Reserve»"}`, `POST /act {"kind": "clickCoords", "x": 1, "y": 1}`,
	`POST /act {"kind": "drag", "startRef": "«Reserve»", "endRef": "«Title»"}`,
	`POST /act {"kind": "press", "key": "Tab"}`, `POST /act {"kind": "resize", "width": 900, "height": 700}`,
	`POST /act {"kind": "wait", "text": "Library"}`, `POST /act {"kind": "evaluate", "fn": "() => ({title: document.title})"}`,
	`POST /act {"kind": "batch", "actions": [{"kind": "press", "key": "Tab"}, {"kind": "hover", "ref": "«Reserve»"}]}`,
	`POST /highlight {"ref": "«Reserve»"}`, `POST /download {"ref": "«Catalogue»", "path": "compared.csv"}`,
	`POST /act {"kind": "click", "ref": "«Renew»"}`, `GET /dialogs`, `GET /snapshot?format=ai`, `POST /hooks/dialog {"accept": true}`, `GET /dialogs`,
	`POST /screenshot`, `POST /screenshot {"labels": true}`, `POST /pdf`, `GET /console`, `GET /errors`, `GET /requests`,
	`POST /cookies/set {"cookie": {"name": "a", "value": "1", "url": "SITE"}}`,
	`POST /cookies/set-many {"cookies": [{"name": "b", "value": "2", "url": "SITE"}]}`, `GET /cookies`, `POST /cookies/clear`,
	`POST /storage/local/set {"key": "k", "value": "v"}`, `GET /storage/local`, `POST /storage/local/clear`,
	`POST /set/offline {"offline": false}`, `POST /set/headers {"headers": {"X-A": "1"}}`, `POST /set/credentials {"clear": true}`,
	`POST /set/geolocation {"latitude": 1, "longitude": 2}`, `POST /set/media {"colorScheme": "dark"}`,
	`POST /set/timezone {"timezoneId": "Asia/Tokyo"}`, `POST /set/locale {"locale": "fr-FR"}`, `POST /set/device {"name": "iPhone 14"}`,
	`POST /permissions/grant {"origin": "SITE", "permissions": ["geolocation"]}`,

	`POST /act {}`, `POST /act {"kind": "click"}`, `POST /act {"kind": "press", "key": "a", "selector": "p"}`,
	`POST /act {"kind": "click", "ref": "e9999", "timeoutMs": 500}`,
	`POST /act {"kind": "batch", "actions": [{"kind": "press", "key": "a", "targetId": "FFFF"}]}`,
	`POST /navigate {}`, `POST /navigate {"url": "http://127.0.0.2:9/"}`, `POST /tabs/open {"url": "file:///nowhere"}`,
	`POST /tabs/focus {"targetId": "nowhere"}`, `POST /tabs/action {"action": "select", "index": 99}`, `GET /tabs?profile=nobody`, `GET /storage/cellar`,

	`POST /act {"kind": "close"}`, `POST /stop`, `POST /tabs/focus {"targetId": "library"}`, `POST /reset-profile`,
	`POST /profiles/create {"name": "added"}`, `POST /profiles/create {"name": "added"}`, `DELETE /profiles/added`, `DELETE /profiles/nobody`,
}

// excused matches the fields of OpenClaw's replies that ours may lack.
var excused = regexp.MustCompile(strings.Join([]string{
	`\.wsUrl$`,            // No debugger URL leaves the service.
	`\.backendDOMNodeId$`, // It is of use only with one.
	`\.graphics\.`,        // The field is null: we do not probe the GPU.
	`\.ownership\.(nativeTargetId|\w+Fingerprint)$`, // These are for OpenClaw's own record of tabs.
	`^\.requests\[\]\.failureText$`,                 // OpenClaw counts a download as a request that failed.
}, "|"))

type side struct {
	api
	snapshot string
}

func (s *side) send(t *testing.T, exchange, site string) (int, any) {
	parts := append(strings.SplitN(exchange, " ", 3), "")
	body := regexp.MustCompile(`«\w+»`).ReplaceAllStringFunc(strings.ReplaceAll(parts[2], "SITE", site), func(name string) string {
		return refOf(t, s.snapshot, strings.Trim(name, "«»"))
	})
	status, text, err := s.try(t.Context(), parts[0]+" "+parts[1], body)
	if err != nil {
		t.Fatalf("%s at %s: %v", exchange, s.base, err)
	}
	reply := decode[map[string]any](t, text)
	if snapshot, _ := reply["snapshot"].(string); snapshot != "" {
		s.snapshot = snapshot
	}
	return status, reply
}

// shapeOf records the type at each path. All items of a list, and all refs, share a path.
func shapeOf(value any, path string, into map[string]string) map[string]string {
	if value != nil || into[path] == "" {
		into[path] = fmt.Sprintf("%T", value)
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			shapeOf(item, path+"[]", into)
		}
	case map[string]any:
		for key, item := range value {
			if path == ".refs" {
				key = "REF"
			}
			shapeOf(item, path+"."+key, into)
		}
	}
	return into
}

// We may add fields, and null stands for any type.
func TestOurRepliesHaveTheShapesOfOpenClaws(t *testing.T) {
	site := newLibrary(t)
	u := testbed.NewUser(t, settings(t, ""))
	serve(t, u)
	ours, theirs := &side{api: controlAPI(t, u, secret)}, &side{api: startOpenClaw(t)}
	const null = "<nil>"
	for _, exchange := range exchanges {
		wantStatus, want := theirs.send(t, exchange, site.URL)
		gotStatus, got := ours.send(t, exchange, site.URL)
		wantShape, gotShape := shapeOf(want, "", map[string]string{}), shapeOf(got, "", map[string]string{})
		var differences []string
		if wantStatus != gotStatus {
			differences = append(differences, fmt.Sprintf("status %d, not %d", gotStatus, wantStatus))
		}
		if code := want.(map[string]any)["code"]; code != nil && code != got.(map[string]any)["code"] {
			differences = append(differences, fmt.Sprintf("not code %v", code))
		}
		for _, path := range slices.Sorted(maps.Keys(wantShape)) {
			wanted, have := wantShape[path], gotShape[path]
			if have != wanted && (have == "" || have != null && wanted != null) && !excused.MatchString(path) {
				differences = append(differences, fmt.Sprintf("%s is %q, not %s", path, have, wanted))
			}
		}
		if differences != nil {
			wantText, _ := json.Marshal(want)
			gotText, _ := json.Marshal(got)
			t.Errorf("%s: %s\ntheirs: %.700s\nours:   %.700s", exchange, strings.Join(differences, "; "), wantText, gotText)
		}
	}
	t.Logf("compared %d replies", len(exchanges))
}

func startOpenClaw(t *testing.T) api {
	program := filepath.Join(os.Getenv("OPENCLAW"), "node_modules", "openclaw", "openclaw.mjs")
	if _, err := os.Stat(program); err != nil {
		t.Fatal("this test needs OpenClaw installed under $OPENCLAW: run it with `make test-openclaw`")
	}
	home, port := t.TempDir(), testbed.FreePortRange(t)+1 // The range's first port is held as the claim on it.
	config := filepath.Join(home, "openclaw.json")
	text := strings.Replace(settings(t, ""), "gateway: {", fmt.Sprintf(`gateway: {mode: "local", port: %d, `, port), 1)
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	gateway := exec.Command("node", program, "gateway", "run")
	gateway.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "OPENCLAW_CONFIG_PATH=" + config, "OPENCLAW_EAGER_BROWSER_CONTROL_SERVER=1"}
	gateway.Stdout, gateway.Stderr, gateway.WaitDelay = &log, &log, time.Second
	gateway.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := gateway.Start(); err != nil {
		t.Fatal(err)
	}
	client, listening := api{t, fmt.Sprint("http://127.0.0.1:", port+2), secret}, false
	t.Cleanup(func() {
		_, _, _ = client.try(context.Background(), "POST /stop", "")
		_ = syscall.Kill(-gateway.Process.Pid, syscall.SIGKILL)
		_ = gateway.Wait()
		if !listening {
			t.Log(log.String())
		}
	})
	for limit := time.Now().Add(10 * time.Minute); !listening; time.Sleep(time.Second) {
		if time.Now().After(limit) {
			t.Fatal("OpenClaw's control API did not come up")
		}
		status, _, _ := client.try(t.Context(), "GET /profiles", "")
		listening = status == http.StatusOK
	}
	return client
}
