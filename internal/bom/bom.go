// Package bom reads text as people save it: Notepad may start UTF-8 with a byte order mark, and Windows PowerShell's >
// writes UTF-16.
package bom

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode gives text that starts with a byte order mark as UTF-8 without the mark, and any other as it is.
func Decode(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}
