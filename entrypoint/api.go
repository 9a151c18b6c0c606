//go:build linux

package entrypoint

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"strconv"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	"github.com/sandboxbrowser/sandbox-browser/internal/gate"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// api serves the admin port.
type api struct {
	token   string
	state   *adminserver.State
	secrets *adminserver.Secrets
	egress  *egress
	gate    *gate.Gate
	crls    *crlPipe
	files   *fileStore
	tools   devtools
	// viewer is nil if noVNC is turned off.
	viewer *viewer.Viewer
	// refusedSource is the relay's last refused address, or "".
	refusedSource func() string
}

var (
	errNoScreen = adminserver.Errorf(admin.CodeNoScreen, "this sandbox has no viewer: noVNC is turned off")
	errHandoff  = adminserver.Errorf(admin.CodeHandoff, "a person has control of this sandbox")
)

func (a *api) handler() http.Handler {
	guarded := adminserver.Routes(a.state, a.complete)
	guarded.Handle(admin.RoutePolicy, adminserver.Accept(a.egress.apply))
	guarded.Handle(admin.RouteLoopback, &a.egress.links)
	guarded.Handle(admin.RouteCRLSet, adminserver.Perform(a.crls.receive))
	guarded.Handle(admin.RouteRefusals, adminserver.Answer(a.refusals))
	guarded.Handle(admin.RouteUpload, adminserver.Answer(a.upload))
	guarded.Handle(admin.RouteRemoveUploads, adminserver.Perform(func(r *http.Request) error {
		return staging.RemoveUploads(a.files.uploadDir, holderOf(r))
	}))
	guarded.Handle(admin.RouteInventory, adminserver.Answer(a.inventory))
	guarded.HandleFunc(admin.RouteDownload, a.download)
	guarded.Handle(admin.RouteDiscard, adminserver.Perform(func(r *http.Request) error { return a.files.discardDownload(fileName(r)) }))
	guarded.Handle("GET "+browserCheckPath, adminserver.Perform(func(r *http.Request) error {
		_, err := a.tools.version(r.Context())
		return err
	}))
	a.secrets.Route(guarded)
	a.gate.Route(guarded)

	routes := http.NewServeMux()
	routes.Handle("/", adminserver.RequireToken(a.token, guarded))
	routes.HandleFunc(admin.HealthPath, func(w http.ResponseWriter, _ *http.Request) {
		if !a.state.Status().Ready {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	if a.viewer != nil {
		a.viewer.Route(guarded, routes)
	} else {
		for _, route := range []string{admin.RouteTicket, admin.RouteHandoff, admin.RouteShow} {
			guarded.Handle(route, adminserver.Perform(func(*http.Request) error { return errNoScreen }))
		}
	}
	return routes
}

// complete adds what is read on demand.
func (a *api) complete(status admin.Status) admin.Status {
	status.MemoryBytes = memoryInUse(cgroupFS)
	status.RefusedSource = a.refusedSource()
	for _, refusal := range a.egress.Refusals(status.LastRefusal) {
		status.LastRefusal = refusal.Seq
	}
	return status
}

func (a *api) refusals(r *http.Request) ([]netpolicy.Refusal, error) {
	after, err := strconv.ParseUint(r.URL.Query().Get("after"), 10, 64)
	if err != nil {
		return nil, adminserver.Errorf(admin.CodeInvalid, "after must be a refusal's number, or 0")
	}
	return a.egress.Refusals(after), nil
}

func fileName(r *http.Request) string { return r.URL.Query().Get("name") }

func holderOf(r *http.Request) staging.Holder { return staging.Holder(r.URL.Query().Get("holder")) }

func (a *api) inventory(*http.Request) (staging.Inventory, error) {
	if a.state.Status().Handoff.Active() {
		return staging.Inventory{}, errHandoff
	}
	return a.files.inventory()
}

func (a *api) upload(r *http.Request) (admin.File, error) {
	if a.state.Status().Handoff.Active() {
		return admin.File{}, errHandoff
	}
	return a.files.upload(admin.CopyOf(r), r.Body)
}

func (a *api) download(w http.ResponseWriter, r *http.Request) {
	if a.state.Status().Handoff.Active() {
		adminserver.WriteError(w, errHandoff)
		return
	}
	file, err := a.files.openDownload(fileName(r))
	if err != nil {
		adminserver.WriteError(w, err)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Trailer", admin.HashTrailer)
	hash := sha256.New()
	if _, err := io.Copy(w, io.TeeReader(file, hash)); err != nil {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set(admin.HashTrailer, hex.EncodeToString(hash.Sum(nil)))
}
