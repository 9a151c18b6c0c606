package config

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	maxCDPHeaders     = 32
	maxCDPHeaderBytes = 8 << 10
)

// connectionHeaders belong to the WebSocket's handshake, as do all that begin with Sec-Websocket-.
var connectionHeaders = []string{"Host", "Connection", "Upgrade", "Content-Length", "Transfer-Encoding"}

// CDPHeader gives CDPHeaders with their values revealed. One whose variable is not set is left out.
func (p Profile) CDPHeader() http.Header {
	header := http.Header{}
	for name, value := range p.CDPHeaders {
		if value != "" {
			header.Set(name, string(value))
		}
	}
	return header
}

// remote checks a profile that has inherited its cdpUrl. No message quotes a value, nor a name that may be a whole header.
func (c *checker) remote(key string, p Profile) {
	if p.CDPURL.IsZero() && p.CDPDownloadDir != "" {
		c.fail(key+".cdpDownloadDir", "is only for a profile with a cdpUrl; add that, or remove this key")
	}
	key += ".cdpHeaders"
	if p.CDPURL.IsZero() && len(p.CDPHeaders) > 0 {
		c.fail(key, "is only for a profile with a cdpUrl; add that, or remove this key")
	}
	if len(p.CDPHeaders) > maxCDPHeaders {
		c.fail(key, "has %d headers; the limit is %d", len(p.CDPHeaders), maxCDPHeaders)
		return
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(p.CDPHeaders)) {
		canonical, value := http.CanonicalHeaderKey(name), string(p.CDPHeaders[name])
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			c.fail(key, `has a name that no header can have; write each as "X-Api-Key": "${KEY}"`)
		case slices.Contains(connectionHeaders, canonical) || strings.HasPrefix(canonical, "Sec-Websocket-"):
			c.fail(joinKey(key, name), "is set by the connection itself; remove it")
		case seen[canonical]:
			c.fail(joinKey(key, name), "is given twice, since case does not count; remove one")
		case canonical == "Authorization" && p.CDPURL.Parsed().User != nil:
			c.fail(joinKey(key, name), "is also given by the credentials in cdpUrl; remove one")
		case !httpguts.ValidHeaderFieldValue(value) || len(value) > maxCDPHeaderBytes:
			c.fail(joinKey(key, name), "must be one line of at most %d KiB", maxCDPHeaderBytes>>10)
		}
		seen[canonical] = true
	}
}
