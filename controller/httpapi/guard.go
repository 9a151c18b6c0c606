package httpapi

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

// admit returns the request's caller and the rest of its query, or else answers it.
func (h *Handler) admit(w http.ResponseWriter, r *http.Request) (action.Caller, url.Values, bool) {
	if crossSite(r) {
		refuse(w, http.StatusForbidden, "Forbidden")
		return action.Caller{}, nil, false
	}
	if !h.knownHost(r) {
		refuse(w, http.StatusForbidden, "Forbidden: the service does not answer to this Host; start it with --allow-host NAME")
		return action.Caller{}, nil, false
	}
	proven, ok := h.authenticate(r)
	if !ok {
		// No Basic challenge: a browser that had answered one would send the secret by itself from then on.
		refuse(w, http.StatusUnauthorized, "Unauthorized")
		return action.Caller{}, nil, false
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		// Dropping the faulty pair could drop the session or the target.
		wire.Fail(w, action.Errorf(action.InvalidRequest, "the query is malformed; percent-encode its values"))
		return action.Caller{}, nil, false
	}
	caller, err := wire.TakeCaller(query, proven)
	if err != nil {
		wire.Fail(w, err)
	}
	return caller, query, err == nil
}

func refuse(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Connection", "close")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text)
}

func crossSite(r *http.Request) bool {
	if strings.EqualFold(r.Header.Get("Sec-Fetch-Site"), "cross-site") {
		return true
	}
	source := cmp.Or(r.Header.Get("Origin"), r.Header.Get("Referer"))
	if source == "" {
		return false
	}
	parsed, err := url.Parse(source)
	return err != nil || !isLoopback(parsed.Hostname())
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// knownHost defeats DNS rebinding, in which a page reaches this port under a name of its own.
func (h *Handler) knownHost(r *http.Request) bool {
	host := hostname(r.Host)
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok && host == hostname(local.String()) {
		return true
	}
	return isLoopback(host) || slices.ContainsFunc(h.options.AllowedHosts, func(allowed string) bool { return hostname(allowed) == host })
}

func hostname(authority string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: authority}).Hostname(), "."))
}

func (h *Handler) authenticate(r *http.Request) (action.Caller, bool) {
	_, basic, _ := r.BasicAuth()
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	for _, credential := range []string{strings.TrimSpace(bearer), basic, r.Header.Get("X-Openclaw-Password")} {
		if credential == "" || h.options.Authenticate == nil {
			continue
		}
		if caller, ok := h.options.Authenticate(credential); ok {
			return caller, true
		}
	}
	return action.Caller{}, false
}
