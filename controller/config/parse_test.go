package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"unicode/utf8"
)

// FuzzParse holds that parse never panics, and reads plain JSON as encoding/json does.
func FuzzParse(f *testing.F) {
	f.Add(`{"a": ["/* x */", "//", "\"'", 1e3, -0.5, true, null], "b": {}}`)
	f.Add("// c\r{a: +.5, 'b': 0x1F, c: -Infinity, /**/ d: '\\u0041\\\n', e: [5., NaN,],}")
	f.Fuzz(func(t *testing.T, text string) {
		got, _, err := parse([]byte(text))
		var want any
		if json.Unmarshal([]byte(text), &want) != nil || !utf8.ValidString(text) || len(text) > 2*maxDepth {
			return
		}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, %v; want %#v", got, err, want)
		}
	})
}

func TestNoShortSequenceOfTokensPanics(t *testing.T) {
	tokens := []string{"", "{", "}", "[", "]", ",", ":", "a", "'", `"`, `\`, "\n", "\r", "/", "*", "-", ".", "0", "x", "e", "NaN", "Infinity"}
	for _, around := range []string{"%s", "{a:%s}", "['%s']"} {
		for i := range len(tokens) * len(tokens) * len(tokens) {
			n := len(tokens)
			text := fmt.Sprintf(around, tokens[i%n]+tokens[i/n%n]+tokens[i/n/n])
			func() {
				defer func() {
					if r := recover(); r != nil {
						t.Fatalf("%q: %v", text, r)
					}
				}()
				_, _, _ = parse([]byte(text))
			}()
		}
	}
}
