package files

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const maxTextBytes = 1 << 20

// ReadText reads a file of [Folder.OpenProduced] as UTF-8, as UTF-16 if it has that mark, and otherwise as Windows-1252,
// in which spreadsheets are often exported.
func (f *Folder) ReadText(p action.ReadFile) (*action.FileReply, error) {
	const instead = "a program can fetch it with `files get`, or GET /files"
	file, err := f.OpenProduced(p.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxTextBytes+1))
	if err != nil {
		return nil, action.Errorf(action.Failed, "cannot read %q: %w", p.Path, err)
	}
	if len(data) > maxTextBytes {
		return nil, action.Errorf(action.TooLarge, "the file is over the %d MiB that are read as text; %s", maxTextBytes>>20, instead)
	}
	text, isText := decodeText(data)
	if !isText {
		return nil, action.Errorf(action.InvalidRequest, "the file is not text; %s", instead)
	}
	if text, err = withSecretsHidden(file.Name(), fmt.Sprintf("%x", sha256.Sum256(data)), text); err != nil {
		return nil, action.Errorf(action.Failed, "cannot read %q: %w", p.Path, err)
	}
	if chars := []rune(text); p.MaxChars > 0 && len(chars) > p.MaxChars {
		return &action.FileReply{Text: string(chars[:p.MaxChars]), Truncated: true}, nil
	}
	return &action.FileReply{Text: text}, nil
}

func decodeText(data []byte) (text string, isText bool) {
	var unmarked transform.Transformer = transform.Nop
	if !utf8.Valid(data) {
		unmarked = charmap.Windows1252.NewDecoder()
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unmarked), data)
	return string(data), err == nil && !bytes.ContainsFunc(data, func(c rune) bool { return c < '\t' || c > '\r' && c < '\x1a' })
}
