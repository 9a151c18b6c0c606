// Package redact carries URLs that can hold a secret, so that printing,
// logging or encoding one never shows it.
package redact

import (
	"cmp"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unique"
)

const (
	mask = "***"
	// What follows this path is all that guards a browser's debugger.
	debuggerPath = "/devtools/browser/"
	// Shorter values, such as the 1 of "?v=1", would mangle a message more
	// than they could give away.
	shortestSecret = 4
	// A shorter part of a path, such as "connect", is a word of many messages.
	// It is still masked where the whole path is quoted.
	shortestPathKey = 8
)

// withoutScheme is an address such as localhost:5173, whose host would be read as a scheme.
var withoutScheme = regexp.MustCompile(`^([\w.-]+|\[[\w:.]+\]):\d{1,5}($|[/?#])`)

// URL is an absolute URL whose userinfo, path, query values and fragment are
// masked by fmt, JSON and slog. Only Reveal and Parsed give them up.
// The zero value is no URL. URLs compare with ==.
type URL struct {
	// A handle, because fmt prints unexported fields by reflection, where no
	// method of ours runs: all it finds is an address.
	raw unique.Handle[string]
}

// Parse reads an absolute URL. Its error never quotes the input.
func Parse(raw string) (URL, error) {
	parsed, err := url.Parse(raw)
	if err != nil || parsed.Scheme == "" || parsed.Host == "" {
		return URL{}, errors.New("not a URL of the form scheme://[user:password@]host[:port][/path]; percent-encode any of / ? # % or space in a password")
	}
	return URL{unique.Make(raw)}, nil
}

// From wraps a parsed URL.
func From(parsed *url.URL) URL { return URL{unique.Make(parsed.String())} }

// IsZero reports whether u is no URL.
func (u URL) IsZero() bool { return u == URL{} }

// Equal reports whether both are the same URL, secrets included.
func (u URL) Equal(other URL) bool { return u == other }

// Reveal returns the URL with its secrets, to be sent to the one it names.
func (u URL) Reveal() string {
	if u.IsZero() {
		return ""
	}
	return u.raw.Value()
}

// Parsed returns a copy of the URL with its secrets.
func (u URL) Parsed() *url.URL {
	parsed, err := url.Parse(u.Reveal())
	if err != nil {
		return &url.URL{}
	}
	return parsed
}

// String returns the URL with its secrets masked. No rule tells a provider's
// key from the rest of its path, so none of the path is shown.
func (u URL) String() string {
	return masked(u.Reveal(), func(path string) string {
		switch {
		case path == "" || path == "/":
			return path
		case strings.HasPrefix(path, debuggerPath):
			return debuggerPath + mask
		}
		return "/" + mask
	})
}

// LogValue implements slog.LogValuer.
func (u URL) LogValue() slog.Value { return slog.StringValue(u.String()) }

// MarshalText encodes the masked form. To send the real URL, send Reveal.
func (u URL) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalText parses text, where empty is no URL.
func (u *URL) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*u = URL{}
		return nil
	}
	*u, err = Parse(string(text))
	return err
}

// String masks the secrets of a page's URL, as for the audit log. It keeps the
// path, which says what the page was.
func String(raw string) string {
	if withoutScheme.MatchString(raw) {
		raw = "//" + raw
	}
	return masked(raw, func(path string) string {
		if before, _, isDebugger := strings.Cut(path, debuggerPath); isDebugger {
			return before + debuggerPath + mask
		}
		return path
	})
}

func masked(raw string, maskPath func(string) string) string {
	parsed, err := url.Parse(raw)
	switch {
	case err != nil:
		return mask
	case parsed.Scheme == "about":
		return "about:" + parsed.Opaque
	case parsed.Opaque != "":
		return parsed.Scheme + ":" + mask
	}
	var out strings.Builder
	if parsed.Scheme != "" {
		out.WriteString(parsed.Scheme + "://")
	}
	if parsed.User != nil {
		out.WriteString(mask + "@")
	}
	out.WriteString(parsed.Host)
	out.WriteString(maskPath(parsed.EscapedPath()))
	if parsed.RawQuery != "" {
		out.WriteString("?" + maskQuery(parsed.RawQuery))
	}
	if parsed.Fragment != "" {
		out.WriteString("#" + mask)
	}
	return out.String()
}

func maskQuery(query string) string {
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		pairs[i] = mask
		if name, secret := splitPair(pair); name != "" && secret != "" {
			pairs[i] = name + "=" + mask
		}
	}
	return strings.Join(pairs, "&")
}

// splitPair takes a pair with no value for a bare token, which may end in
// base64's padding.
func splitPair(pair string) (name, secret string) {
	name, secret, _ = strings.Cut(pair, "=")
	if strings.Trim(secret, "=") == "" {
		return "", pair
	}
	return name, secret
}

// Scrub masks u's secrets wherever text quotes them.
func (u URL) Scrub(text string) string { return Values(u.secrets()).Scrub(text) }

// Error returns err with u's secrets masked in its message: libraries and
// servers quote the URL that they failed on. errors.Is still sees the cause,
// but nothing can unwrap it to print it. A nil err stays nil.
func (u URL) Error(err error) error { return Values(u.secrets()).Error(err) }

type scrubbedError struct {
	message string
	is      func(error) bool
}

func (e *scrubbedError) Error() string        { return e.message }
func (e *scrubbedError) Is(target error) bool { return e.is(target) }

// secrets lists each secret in each spelling, longest first so that masking
// one does not leave the rest of another.
func (u URL) secrets() []string {
	parsed := u.Parsed()
	password, _ := parsed.User.Password()
	_, debuggerID, _ := strings.Cut(parsed.Path, debuggerPath)
	values := []string{parsed.User.Username(), password, parsed.Fragment, debuggerID}
	for _, path := range []string{parsed.Path, parsed.EscapedPath()} {
		path, _, _ = strings.Cut(path, debuggerPath)
		values = append(values, strings.TrimRight(path, "/"))
		for _, part := range strings.FieldsFunc(path, func(r rune) bool { return strings.ContainsRune("/;=", r) }) {
			if len(part) >= shortestPathKey {
				values = append(values, part)
			}
		}
	}
	for pair := range strings.SplitSeq(parsed.RawQuery, "&") {
		_, secret := splitPair(pair)
		decoded, _ := url.QueryUnescape(secret)
		values = append(values, secret, decoded)
	}
	var secrets []string
	for _, value := range values {
		if len(value) >= shortestSecret {
			secrets = append(secrets, value, url.QueryEscape(value), url.PathEscape(value), url.User(value).String())
		}
	}
	if parsed.User != nil {
		secrets = append(secrets, BasicCredentials(parsed.User))
		if password != "" {
			secrets = append(secrets, parsed.User.String())
		}
	}
	if len(parsed.RawQuery) >= shortestSecret {
		secrets = append(secrets, parsed.RawQuery)
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return secrets
}

// BasicCredentials returns what follows "Basic " in an authorization header.
func BasicCredentials(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}
