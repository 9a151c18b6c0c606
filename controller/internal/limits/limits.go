// Package limits reads a caller's permissions. It does no I/O.
package limits

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

// Set is all the permissions that hold for a caller, the last added first. It allows what each of them allows.
type Set []action.Permissions

// Of returns nil for a caller with no limits.
func Of(caller action.Caller) (set Set) {
	for p := caller.Permissions; p != nil; p = p.Within {
		layer := *p
		layer.Within = nil
		set = append(set, layer)
	}
	return set
}

func (s Set) all(allows func(action.Permissions) bool) bool {
	return !slices.ContainsFunc(s, func(p action.Permissions) bool { return !allows(p) })
}

func allowedOr(written *bool, otherwise bool) bool { return *cmp.Or(written, &otherwise) }

// Script reports whether the caller may run script, or change what pages hold and get by other means than input.
func (s Set) Script() bool {
	return s.all(func(p action.Permissions) bool { return allowedOr(p.Script, !limitsWrites(p)) })
}

// Upload reports whether the caller may give files to pages.
func (s Set) Upload() bool {
	return s.all(func(p action.Permissions) bool { return allowedOr(p.Upload, true) })
}

// Download reports whether the caller may get files from pages.
func (s Set) Download() bool {
	return s.all(func(p action.Permissions) bool { return allowedOr(p.Download, true) })
}

func hasRule(p action.Permissions, rule action.WriteRule) bool {
	return p.Writes == rule || slices.Contains(slices.Collect(maps.Values(p.SiteWrites)), rule)
}

func limitsWrites(p action.Permissions) bool {
	return hasRule(p, action.AskWrites) || hasRule(p, action.DenyWrites)
}

// LimitsWrites reports whether any write could be refused or held.
func (s Set) LimitsWrites() bool { return slices.ContainsFunc(s, limitsWrites) }

// Asks reports whether any write could be put to a person.
func (s Set) Asks() bool {
	return slices.ContainsFunc(s, func(p action.Permissions) bool { return hasRule(p, action.AskWrites) })
}

// OnTabs is the part of the set that a tab must keep to when no call is under way.
func (s Set) OnTabs() (kept Set) {
	for _, p := range s {
		if p.Sites != nil || limitsWrites(p) || !allowedOr(p.Download, true) {
			p.Browsers, p.Script, p.Upload = nil, nil, nil
			kept = append(kept, p)
		}
	}
	return kept
}

// Key is equal for equal sets, and empty for none.
func (s Set) Key() string {
	if len(s) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(s) // It is plain data.
	return stored.Digest(string(encoded))
}

// AllowsSite reports whether a tab may show the site of a URL.
func (s Set) AllowsSite(address string) bool {
	return s.all(func(p action.Permissions) bool {
		return p.Sites == nil || slices.ContainsFunc(p.Sites, SiteOf(address).matches)
	})
}

// AllowsDomain is AllowsSite for the domain of a cookie, which has no port, and may be above a site.
func (s Set) AllowsDomain(domain string) bool {
	host, shared := strings.CutPrefix(strings.ToLower(domain), ".")
	return s.all(func(p action.Permissions) bool {
		return p.Sites == nil || slices.ContainsFunc(p.Sites, func(pattern string) bool {
			named := &url.URL{Host: strings.ToLower(pattern)}
			return Site{host, named.Port(), false}.matches(pattern) || shared && strings.HasSuffix(named.Hostname(), "."+host)
		})
	})
}

// Sites lists those that the set's last layer names, for a message.
func (s Set) Sites() string {
	for _, p := range s {
		if p.Sites != nil {
			return strings.Join(slices.DeleteFunc(slices.Clone(p.Sites), func(site string) bool { return !s.AllowsSite("https://" + site) }), ", ")
		}
	}
	return ""
}

// Site is where a request goes. The zero value matches no pattern.
type Site struct {
	Host, Port string
	usualPort  bool
}

// SiteOf reads a URL that the browser wrote.
func SiteOf(address string) Site {
	scheme, rest, _ := strings.Cut(address, "://")
	if end := strings.IndexAny(rest, `/\?#`); end >= 0 {
		rest = rest[:end]
	}
	authority := &url.URL{Host: strings.ToLower(rest[strings.LastIndex(rest, "@")+1:])}
	usual, known := map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}[scheme]
	if !known {
		return Site{}
	}
	port := cmp.Or(authority.Port(), usual)
	return Site{strings.TrimSuffix(authority.Hostname(), "."), port, port == usual}
}

// Is ignores the schemes that the two sites were read from.
func (s Site) Is(other Site) bool { return s.Host == other.Host && s.Port == other.Port }

// String is the pattern that a person would write for the site.
func (s Site) String() string {
	host := s.Host
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if s.usualPort {
		return host
	}
	return host + ":" + s.Port
}

func (s Site) matches(pattern string) bool {
	named := &url.URL{Host: strings.ToLower(pattern)}
	if s.Host == "" || named.Port() != "" && named.Port() != s.Port {
		return false
	}
	if suffix, below := strings.CutPrefix(named.Hostname(), "*"); below {
		return strings.HasSuffix(s.Host, suffix)
	}
	return s.Host == named.Hostname()
}
