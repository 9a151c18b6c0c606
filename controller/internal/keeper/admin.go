package keeper

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"path"
	"path/filepath"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/gate"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
)

// leaveTimeout bounds the wait for a browser that may be frozen.
const leaveTimeout = 5 * time.Second

// Profile is where the browser's files are.
type Profile struct {
	UserDataDir string
	// TransferDir holds its uploads, and its downloads in a folder of that name.
	TransferDir string
}

// AdminToken opens the admin API of the keeper that has this socket. It is no secret from the owner, but a web page
// cannot learn it.
func AdminToken(socketPath string) string { return path.Base(socketPath) }

// withAdmin adds to a port what must last as long as the browser does, as a sandbox's entrypoint has it: the ledger of
// secrets, and the viewer with its handoffs.
func withAdmin(p *port, address string, profile Profile, line *lifeline) (http.Handler, error) {
	secrets := &adminserver.Secrets{Dir: profile.UserDataDir}
	if err := secrets.Load(); err != nil {
		return nil, err
	}
	state := adminserver.NewState(admin.Status{Ready: true})
	guarded, routes := adminserver.Routes(state, func(status admin.Status) admin.Status { return status }), http.NewServeMux()
	secrets.Route(guarded)
	dial := func(ctx context.Context) (*cdp.Conn, error) {
		return cdp.Dial(ctx, cdp.Endpoint{URL: "ws://" + address + p.viewerPath})
	}
	gate.New(gate.Options{State: state, Dial: line.tieDuring(dial), Lost: func() {
		_ = p.hub.call(context.Background(), "", "Browser.close", nil, nil) // It may have ended, which also loses the connection.
	}}).Route(guarded)
	viewer.New(context.Background(), viewer.Options{
		State: state, Secrets: secrets, Log: slog.New(slog.DiscardHandler),
		Dial: dial,
		Suspend: func(suspended bool) {
			if left := p.suspend(suspended); suspended {
				p.hub.clearForPerson(left, filepath.Join(profile.TransferDir, "downloads"))
			}
		},
		Stage: func(holder staging.Holder, name string, size int64, content io.Reader) (string, error) {
			return staging.Store(profile.TransferDir, staging.Copy{Holder: holder, Name: name, Size: size}, content)
		},
		SaveLogins: func(context.Context) {}, // A keeper saves them all the time.
	}).Route(guarded, routes)
	routes.Handle("/v1/", adminserver.RequireToken(AdminToken(p.socketPath), guarded))
	routes.Handle("/", p)
	return routes, nil
}

// clearForPerson waits for the clients that a handoff ends, because the browser then undoes what they had set, and with
// it the same settings of the viewer. It also has what the person downloads go where the agent finds it.
func (h *hub) clearForPerson(left []<-chan struct{}, dir string) {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	for _, gone := range left {
		select {
		case <-gone:
		case <-ctx.Done():
		}
	}
	_ = h.call(ctx, "", "Browser.setDownloadBehavior", struct {
		Behavior string `json:"behavior"`
		Path     string `json:"downloadPath"`
	}{"allowAndName", dir}, nil) // The browser may have ended.
}
