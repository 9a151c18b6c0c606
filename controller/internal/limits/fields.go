package limits

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

const (
	maxFields     = 200
	maxFieldChars = 20_000
	maxFieldDepth = 16

	masked = "••••••"
)

var (
	wordStart  = regexp.MustCompile(`([a-z])([A-Z])`)
	secretName = regexp.MustCompile(`(?i)passw|passcode|passphrase|secret|token|[cx]srf|credential|(api|private|access).?key|card.?num|(^|[^a-z])(pass|pwd|pw|pin|t?otp|cvv|cvc|ssn|auth|authorization)([^a-z]|$)`)
	cardNumber = regexp.MustCompile(`^\d{4}([ -]?\d{4}){3}$`)
)

// fieldList gathers what a write sends.
type fieldList struct {
	mask    *secret.Mask
	fields  []action.SentField
	partial bool
}

// Fields lists what a write sends, in its query and its body, for a person to read. partial means that there is more.
func Fields(w *admin.HeldWrite, mask *secret.Mask) (fields []action.SentField, partial bool) {
	l := fieldList{mask: mask, fields: []action.SentField{}, partial: w.Partial}
	_, query, _ := strings.Cut(w.URL, "?")
	l.addForm("?", query)
	switch kind, parameters, _ := mime.ParseMediaType(w.ContentType); {
	case len(w.Body) == 0:
	case json.Valid(w.Body):
		decoder := json.NewDecoder(bytes.NewReader(w.Body))
		decoder.UseNumber()
		l.addJSON("", decoder, 0)
	case kind == "application/x-www-form-urlencoded":
		l.addForm("", string(w.Body))
	case kind == "multipart/form-data":
		l.addParts(multipart.NewReader(bytes.NewReader(w.Body), parameters["boundary"]))
	default:
		l.add("", string(w.Body))
	}
	return l.fields, l.partial
}

func (l *fieldList) add(name, value string) {
	switch {
	case len(l.fields) == maxFields:
		l.partial = true
		return
	case value != "" && secretName.MatchString(wordStart.ReplaceAllString(name, "$1 $2")), cardNumber.MatchString(value):
		value = masked
	case !utf8.ValidString(value):
		value, l.partial = fmt.Sprintf("(%d bytes that are not text)", len(value)), true
	}
	value = l.mask.Text(value)
	l.partial = l.partial || utf8.RuneCountInString(value) > maxFieldChars
	l.fields = append(l.fields, action.SentField{Name: fmt.Sprintf("%.200s", l.mask.Text(name)), Value: fmt.Sprintf("%.*s", maxFieldChars, value)})
}

// addForm keeps the order, and a pair that is badly escaped.
func (l *fieldList) addForm(prefix, form string) {
	unescaped := func(text string) string {
		if plain, err := url.QueryUnescape(text); err == nil {
			return plain
		}
		return text
	}
	for pair := range strings.SplitSeq(form, "&") {
		if name, value, _ := strings.Cut(pair, "="); pair != "" {
			l.add(prefix+unescaped(name), unescaped(value))
		}
	}
}

// addJSON reads tokens, so that a key that comes twice is shown twice. The text has been checked.
func (l *fieldList) addJSON(name string, decoder *json.Decoder, depth int) {
	if depth == maxFieldDepth {
		var rest json.RawMessage
		_ = decoder.Decode(&rest)
		l.add(name, string(rest))
		return
	}
	token, _ := decoder.Token()
	opening, nests := token.(json.Delim)
	switch {
	case token == nil:
		l.add(name, "null")
		return
	case !nests:
		l.add(name, fmt.Sprint(token))
		return
	case !decoder.More():
		l.add(name, map[json.Delim]string{'{': "{}", '[': "[]"}[opening])
	}
	for i := 0; decoder.More(); i++ {
		inner := fmt.Sprintf("%s[%d]", name, i)
		if opening == '{' {
			key, _ := decoder.Token()
			inner = strings.TrimPrefix(fmt.Sprintf("%s.%s", name, key), ".")
		}
		l.addJSON(inner, decoder, depth+1)
	}
	_, _ = decoder.Token()
}

func (l *fieldList) addParts(parts *multipart.Reader) {
	for {
		part, err := parts.NextRawPart()
		if err != nil {
			l.partial = l.partial || err != io.EOF
			return
		}
		content, _ := io.ReadAll(part) // The next part reports one that was cut.
		if part.FileName() != "" {
			content, l.partial = fmt.Appendf(nil, "(the file %s)", part.FileName()), true
		}
		l.add(part.FormName(), string(content))
	}
}
