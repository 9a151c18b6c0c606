package host

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// The browser is a stand-in, because a real one cannot be made to hang between a request and its answer.
func TestABrowserThatHangsAfterItsProbeHasNotStarted(t *testing.T) {
	e := &egress{}
	launch, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	browser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = socket.CloseNow() }()
		send := func(message string) { _ = socket.Write(r.Context(), websocket.MessageText, []byte(message)) }
		var command struct {
			ID     int
			Method string
		}
		for wsjson.Read(r.Context(), socket, &command) == nil {
			switch command.Method {
			case "Network.loadNetworkResource":
				e.probed.Store(true)
				giveUp()
				continue
			case "Target.setDiscoverTargets":
				send(`{"method": "Target.targetCreated", "params": {"targetInfo": {"targetId": "T", "type": "page"}}}`)
			case "Target.attachToTarget":
				send(`{"method": "Target.attachedToTarget", "params": {"sessionId": "S", "targetInfo": {"targetId": "T", "type": "page"}}}`)
			}
			send(fmt.Sprintf(`{"id":%d,"result":{"sessionId":"S"}}`, command.ID))
		}
	}))
	defer browser.Close()
	conn, err := cdp.Dial(t.Context(), cdp.Endpoint{URL: strings.Replace(browser.URL, "http", "ws", 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := e.verify(launch, conn); !errors.Is(err, context.Canceled) {
		t.Errorf("the check gave %v", err)
	}
}
