package viewer

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/httplimit"
)

//go:embed page
var page embed.FS

// Prefix is followed by a [Name], and then by the page's own paths.
const Prefix = "/view/"

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; " +
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
	// checkTimeout lets a page say within seconds that it is the browser which does not answer, and not the service.
	checkTimeout = 1500 * time.Millisecond
	uploadStall  = time.Minute
)

// ErrGone means that a link's browser no longer runs.
var ErrGone = errors.New("the browser has stopped")

// Name says which browser a link leads to: a sandbox, or a profile of the host or of a node.
type Name struct {
	Sandbox, Node, Profile string
	// Sponsor is the id of the token that asked for the link, if one did. The ticket is honoured under no other.
	Sponsor string
}

// Path has no final slash.
func (n Name) Path() string {
	name := n.Sandbox
	if n.Profile != "" {
		name = n.Node + "~" + n.Profile
	}
	if n.Sponsor != "" {
		name += "." + n.Sponsor
	}
	return Prefix + name
}

// NameOf undoes Path. It is zero for a path that is not a viewer's.
func NameOf(path string) (n Name) {
	rest, isViewer := strings.CutPrefix(path, Prefix)
	if !isViewer {
		return n
	}
	name, _, _ := strings.Cut(rest, "/")
	name, n.Sponsor, _ = strings.Cut(name, ".")
	if node, profile, isProfile := strings.Cut(name, "~"); isProfile {
		n.Node, n.Profile = node, profile
	} else {
		n.Sandbox = name
	}
	return n
}

// Front serves the links under [Prefix], and passes a page's calls to what find returns: [admin.Client.Viewer], in the end.
// It checks no ticket, so a link from one controller works on another.
//
// It serves the page itself. So that loads and can say what is wrong when its browser is gone, and no sandbox or node
// runs script at the public address. The page uses relative addresses only, and works under any path prefix.
func Front(find func(context.Context, Name) (http.Handler, error)) http.Handler {
	files, _ := fs.Sub(page, "page") // It is embedded.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cache-Control", "no-store")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		view, file, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, Prefix), "/")
		if !hasSlash {
			header.Set("Location", "./"+url.PathEscape(view)+"/")
			w.WriteHeader(http.StatusFound)
			return
		}
		if file != "session" && file != "screen" && file != "file" {
			http.StripPrefix(Prefix+view, http.FileServerFS(files)).ServeHTTP(w, r)
			return
		}
		header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
		header.Set("Content-Type", "text/plain; charset=utf-8")
		ctx, name := r.Context(), NameOf(r.URL.Path)
		if file == "session" && r.Method == http.MethodGet {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, checkTimeout)
			defer cancel()
		}
		next, err := find(r.Context(), name)
		if err != nil {
			Refuse(w, err)
			return
		}
		call := r.Clone(ctx)
		call.URL.Path, call.URL.RawPath = "/"+file, ""
		call.Header.Set(admin.SponsorHeader, url.QueryEscape(name.Sponsor)) // An id is left as it is, and nothing else becomes one.
		if file == "file" {
			call.Body = httplimit.Body(w, r, uploadStall)
		}
		next.ServeHTTP(w, call)
	})
}

// Refuse tells a page that its browser is gone, or else that it cannot be reached for now.
func Refuse(w http.ResponseWriter, err error) {
	if errors.Is(err, ErrGone) {
		w.Header().Set(admin.TroubleHeader, "gone")
		http.Error(w, "This browser has stopped. Ask the agent for a new link.", http.StatusNotFound)
	} else {
		admin.RefuseAsSilent(w)
	}
}
