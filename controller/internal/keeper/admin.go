package keeper

import (
	"net/http"
	"path"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
)

// Profile is where the browser's files are.
type Profile struct {
	UserDataDir string
	// TransferDir holds its uploads, and its downloads in a folder of that name.
	TransferDir string
}

// AdminToken opens the admin API of the keeper that has this socket. It is no secret from the owner, but a web page
// cannot learn it.
func AdminToken(socketPath string) string { return path.Base(socketPath) }

// withAdmin adds to a port the part of the admin API that must last as long as the browser does, as a sandbox's
// entrypoint has it.
func withAdmin(p *port, profile Profile) (http.Handler, error) {
	secrets := &adminserver.Secrets{Dir: profile.UserDataDir}
	if err := secrets.Load(); err != nil {
		return nil, err
	}
	state := adminserver.NewState(admin.Status{Ready: true})
	guarded := adminserver.Routes(state, func(status admin.Status) admin.Status { return status })
	secrets.Route(guarded)
	routes := http.NewServeMux()
	routes.Handle("/v1/", adminserver.RequireToken(AdminToken(p.socketPath), guarded))
	routes.Handle("/", p)
	return routes, nil
}
