package admin

import (
	"maps"
	"net/http"
	"net/http/httputil"
	"path"
	"slices"
)

// SponsorHeader goes with each request to the viewer, and must be the sponsor that
// its ticket was made for. Whoever serves [Client.Viewer] sets it.
const SponsorHeader = "X-Viewer-Sponsor"

// TroubleHeader tells the viewer's page that a failure is the service's own answer, and not that of a proxy before it.
const TroubleHeader = "X-Viewer-Trouble"

// RefuseAsSilent tells the viewer's page that its browser cannot be reached for now.
func RefuseAsSilent(w http.ResponseWriter) {
	w.Header().Set(TroubleHeader, "silent")
	http.Error(w, "The browser does not answer.", http.StatusBadGateway)
}

// Viewer returns a handler that passes a person's requests, WebSockets included,
// to the browser's viewer. Give it paths with their prefix stripped. It never sends the admin token, so it reaches nothing else.
func (c *Client) Viewer() http.Handler {
	return &httputil.ReverseProxy{
		Transport: c.transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawPath = "http", placeholderHost, ""
			r.Out.URL.Path = ViewerPath + path.Clean("/" + r.In.URL.Path)[1:]
			// These belong to whatever else is served at the public address.
			r.Out.Header.Del("Authorization")
			r.Out.Header.Del("Cookie")
		},
		ModifyResponse: func(response *http.Response) error {
			// Whatever else a sandbox or a node sent would count for the whole public address.
			maps.DeleteFunc(response.Header, func(name string, _ []string) bool { return !slices.Contains(viewerHeaders, name) })
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { RefuseAsSilent(w) },
	}
}

var viewerHeaders = []string{"Content-Length", "Connection", "Upgrade", "Sec-Websocket-Accept", "Sec-Websocket-Protocol", TroubleHeader}
