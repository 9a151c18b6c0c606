package cdp

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func TestAnIdleConnectionSendsCommandsAndNeverShowsItsHeaders(t *testing.T) {
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		for range 3 {
			var m message
			if _, data, err := socket.Read(r.Context()); err != nil || Decode(data, &m) != nil || m.Method != "Browser.getVersion" {
				t.Errorf("the provider read %s, %v", data, err)
			}
			_ = socket.Write(r.Context(), websocket.MessageText, fmt.Appendf(nil, `{"id":%d,"result":{}}`, m.ID))
		}
		_ = socket.Close(websocket.StatusPolicyViolation, "no credit for "+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}))
	defer provider.Close()
	conn, err := Dial(t.Context(), Endpoint{
		URL: strings.Replace(provider.URL, "http", "ws", 1), Header: http.Header{"Authorization": {"Bearer CANARY"}}, KeepAlive: 20 * time.Millisecond,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	<-conn.Done()
	if why := conn.Err().Error(); strings.Contains(why, "CANARY") {
		t.Errorf("the header shows in: %s", why)
	}
}
