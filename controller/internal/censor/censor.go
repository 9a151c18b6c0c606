// Package censor takes the credentials out of a request and its answer. It knows them by their names, and leaves the
// names, so that a reader still sees what was sent.
package censor

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

const (
	// words leave out "author", and what only describes a credential, such as token_type.
	words = `(?:pass(?:word|wd|phrase|code)(?:[\w-]*)|pwd|secret|token|(?:api|access|private|secret|subscription)[-_]?key|credentials?|signature|jwt|session[-_]?(?:id|key)?|[cx]srf|assertion|verifier|authorization|auth|cookie)`
	name  = `(?i:(?:[\w.%\[\]-]{0,64}` + words + `|pass|pin|t?otp|sig|sid|cvv|cvc)(?:\]|%5d)?)`
	// minEchoBytes keeps a cookie such as theme=dark from hiding that word everywhere.
	minEchoBytes = 16
)

var (
	secretHeader = regexp.MustCompile(`(?i)cookie|auth|token|secret|session|[-_]key$|api-?key|[cx]srf|jwt|signature|password`)
	// publicHeader are those that only have such a word in their names.
	publicHeader = regexp.MustCompile(`(?i)^(www|proxy)-authenticate$`)
	authScheme   = regexp.MustCompile(`^(?i:basic|bearer|digest|negotiate|ntlm|token|dpop) `)

	inQuery     = regexp.MustCompile(`((?:^|[?&#])` + name + `=)[^&#\s"'<>]+`)
	inJSON      = regexp.MustCompile(`("` + name + `"\s*:\s*)(?:"(?:[^"\\]|\\.)+"?|\d+)`)
	inMultipart = regexp.MustCompile(`(; name="` + name + `"\r\n\r\n)[^\r]+`)
)

// IsSecretHeader reports whether a header of this name may carry a credential.
func IsSecretHeader(name string) bool {
	return secretHeader.MatchString(name) && !publicHeader.MatchString(name)
}

// URL hides the values in a query that are named as credentials.
func URL(address string) string {
	if !strings.Contains(address, "=") {
		return address
	}
	return inQuery.ReplaceAllString(address, "${1}"+secret.Hidden)
}

// Exchange hides cookies, authorization, and the fields of JSON and forms that are named as credentials. alsoSecret names
// more headers. A long value that it hides in a header is hidden wherever the exchange repeats it.
func Exchange(e *action.Exchange, alsoSecret []string) {
	var values []string
	for _, message := range []*action.HTTPMessage{&e.Request, &e.Response} {
		for name, value := range message.Headers {
			if IsSecretHeader(name) || slices.Contains(alsoSecret, name) {
				message.Headers[name] = hideHeader(name, value, &values)
			}
		}
	}
	// One value may begin with another.
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, secret.Hidden)
	}
	echoes := strings.NewReplacer(pairs...)

	e.URL = URL(echoes.Replace(e.URL))
	for _, message := range []*action.HTTPMessage{&e.Request, &e.Response} {
		for name, value := range message.Headers {
			message.Headers[name] = URL(echoes.Replace(value))
		}
		message.Body = hideFields(echoes.Replace(message.Body), message.Headers["content-type"])
		if message.Binary != nil {
			message.Binary = []byte(hideFields(echoes.Replace(string(message.Binary)), message.Headers["content-type"]))
		}
	}
}

// hideHeader keeps a cookie's name and attributes, and an authorization's scheme. It adds what it hid to values.
func hideHeader(name, value string, values *[]string) string {
	hide := func(kept, hidden string) string {
		if len(hidden) >= minEchoBytes {
			*values = append(*values, hidden)
		}
		return kept + secret.Hidden
	}
	hideCookie := func(pair string) string {
		start := strings.Index(pair, "=") + 1
		if strings.Trim(pair[start:], "=") == "" { // It may have no name, and end in base64's padding.
			start = 0
		}
		return hide(pair[:start], pair[start:])
	}
	lines := strings.Split(value, "\n")
	for i, line := range lines {
		switch name {
		case "cookie":
			pairs := strings.Split(line, "; ")
			for i := range pairs {
				pairs[i] = hideCookie(pairs[i])
			}
			lines[i] = strings.Join(pairs, "; ")
		case "set-cookie":
			pair, _, _ := strings.Cut(line, ";")
			lines[i] = hideCookie(pair) + line[len(pair):]
		default:
			scheme := authScheme.FindString(line)
			lines[i] = hide(scheme, line[len(scheme):])
		}
	}
	return strings.Join(lines, "\n")
}

// hideFields goes by the look of a body too, since a page that posts JSON or a form often calls it text/plain.
func hideFields(body, contentType string) string {
	switch start := strings.TrimLeft(body, " \t\r\n\ufeff"); {
	case strings.Contains(contentType, "multipart/"):
		return inJSON.ReplaceAllString(inMultipart.ReplaceAllString(body, "${1}"+secret.Hidden), `${1}"`+secret.Hidden+`"`)
	case strings.HasPrefix(start, "{"), strings.HasPrefix(start, "["), strings.Contains(contentType, "json"), strings.Contains(contentType, "event-stream"):
		return inJSON.ReplaceAllString(body, `${1}"`+secret.Hidden+`"`)
	case strings.Contains(contentType, "urlencoded"), !strings.ContainsAny(body, " \n"):
		return URL(body)
	}
	return body
}
