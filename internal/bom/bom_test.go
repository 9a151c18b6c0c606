package bom

import (
	"io"
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"":                        "",
		"a":                       "a",
		"\xef\xbb\xbfpä\r\n":      "pä\r\n",
		"\xff\xfep\x00\xe4\x00":   "pä",
		"\xfe\xff\x00p\x00\xe4":   "pä",
		"p\xe4 is Latin-1 \xff\n": "p\xe4 is Latin-1 \xff\n",
	} {
		if got, err := io.ReadAll(Decode(strings.NewReader(saved))); string(got) != want || err != nil {
			t.Errorf("%q gave %q, %v", saved, got, err)
		}
	}
}
