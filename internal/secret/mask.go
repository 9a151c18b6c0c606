package secret

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Hidden takes a secret's place.
const Hidden = "[hidden]"

// Mask finds secrets in text: plain, percent-encoded, escaped for JSON, HTML or Markdown, and in base64. A nil one finds none.
type Mask struct{ pattern *regexp.Regexp }

// NewMask returns nil if there are no values.
func NewMask(values []string) *Mask {
	if len(values) == 0 {
		return nil
	}
	var forms []string
	// The first form that matches is taken, and one secret may begin with another.
	for _, value := range slices.SortedFunc(slices.Values(values), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		forms = append(append(forms, escapedPattern(value)), base64Patterns(value)...)
	}
	return &Mask{regexp.MustCompile(strings.Join(forms, "|"))}
}

// Pattern is a regular expression that JavaScript reads as Go does.
func (m *Mask) Pattern() string { return m.pattern.String() }

// Finds reports whether text holds a secret.
func (m *Mask) Finds(text string) bool { return m != nil && m.pattern.MatchString(text) }

// Locate gives the start and the end of the first n secrets in text.
func (m *Mask) Locate(text string, n int) [][]int { return m.pattern.FindAllStringIndex(text, n) }

// Text hides the secrets in text.
func (m *Mask) Text(text string) string {
	if m == nil {
		return text
	}
	return m.pattern.ReplaceAllLiteralString(text, Hidden)
}

// Bytes hides the secrets in data.
func (m *Mask) Bytes(data []byte) []byte {
	if m == nil {
		return data
	}
	return m.pattern.ReplaceAllLiteral(data, []byte(Hidden))
}

// JSON hides the secrets in the strings and keys of valid JSON, which stays valid.
func (m *Mask) JSON(data []byte) []byte {
	var masked []byte
	for {
		start := bytes.IndexByte(data, '"')
		if start < 0 {
			return append(masked, data...)
		}
		end := start + 1
		for ; data[end] != '"'; end++ {
			if data[end] == '\\' {
				end++
			}
		}
		literal, text := data[start:end+1], ""
		if json.Unmarshal(literal, &text) == nil && m.Finds(text) {
			literal, _ = json.Marshal(m.Text(text))
		}
		masked, data = append(append(masked, data[:start]...), literal...), data[end+1:]
	}
}

var otherEscapes = map[rune]string{
	' ': `\+|%2[bB]`, '&': "&amp;", '<': "&lt;", '>': "&gt;", '"': `&quot;|\\"`, '\'': `&apos;|\\'`, '\\': `\\\\`, '/': `\\/`,
}

// escapedPattern lets each character be escaped or not, because no two encoders agree on which need it.
func escapedPattern(value string) string {
	var pattern strings.Builder
	for _, c := range value {
		if c < unicode.MaxASCII && (unicode.IsLetter(c) || unicode.IsDigit(c)) {
			pattern.WriteRune(c)
			continue
		}
		pattern.WriteString("(?:")
		for _, b := range []byte(string(c)) {
			pattern.WriteString("%(?:25)*" + anyCase("%02x", b)) // An address in an address is encoded again.
		}
		pattern.WriteString("|")
		for _, unit := range utf16.Encode([]rune{c}) {
			pattern.WriteString(`\\u` + anyCase("%04x", unit))
		}
		fmt.Fprintf(&pattern, "|&#0*%d;|&#[xX]0*%s;|", c, anyCase("%x", c))
		if others := otherEscapes[c]; others != "" {
			pattern.WriteString(others + "|")
		}
		pattern.WriteString(`\\?` + regexp.QuoteMeta(string(c)) + ")") // Markdown puts a backslash before punctuation.
	}
	return pattern.String()
}

func anyCase(format string, number any) string {
	return strings.NewReplacer("a", "[aA]", "b", "[bB]", "c", "[cC]", "d", "[dD]", "e", "[eE]", "f", "[fF]").Replace(fmt.Sprintf(format, number))
}

// base64Patterns has a form for each of the three places at which a value can begin in a longer text, such as "user:password".
// The characters at either end also depend on that text, and go too, since they hold some of the value's bits.
func base64Patterns(value string) (forms []string) {
	const any64 = `[A-Za-z0-9+/_-]?`
	eitherAlphabet := strings.NewReplacer("+", `(?:[+-]|%2[bB])`, "/", `(?:[/_]|%2[fF]|\\/)`)
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), value...))
		firstBit, endBit := 8*offset, 8*(offset+len(value))
		form := eitherAlphabet.Replace(encoded[(firstBit+5)/6 : endBit/6])
		if firstBit%6 != 0 {
			form = any64 + form
		}
		if endBit%6 != 0 {
			form += any64
		}
		forms = append(forms, form)
	}
	return forms
}
