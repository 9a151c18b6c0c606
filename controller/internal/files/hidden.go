package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// A site may repeat a password in a download. The file is the person's, and stays whole. But only the browser knows the
// password, and only while it runs, so the text that ReadText may give is made as the file is saved, and kept beside it.

const (
	// hiddenPrefix and a download's SHA-256 name that text.
	hiddenPrefix = ".hidden-"
	// The last of maxSpans reaches to the end of the text.
	maxSpans = 200
)

// A Span is the start and the end of a secret, in bytes of a file's text.
type Span [2]int

// A Finder says in order where the secrets are in the text of the file with that SHA-256.
type Finder func(sha256, text string) []Span

// FinderOf returns nil for a nil mask.
func FinderOf(mask *secret.Mask) Finder {
	if mask == nil {
		return nil
	}
	return func(_, text string) (spans []Span) {
		for _, found := range mask.Locate(text, maxSpans) {
			spans = append(spans, Span(found))
		}
		if len(spans) == maxSpans {
			spans[maxSpans-1][1] = len(text)
		}
		return spans
	}
}

// Hidden has the secrets that were found in a scratch folder's downloads, by SHA-256, for the far end to hide.
func (f *Folder) Hidden() map[string][]Span { return f.hidden }

// hide comes before a file has its name, so that there is no moment at which it can be read whole.
func (f *Folder) hide(root *os.Root, partial, dir string, saved Saved, find Finder) error {
	if find == nil || saved.Size > maxTextBytes {
		return nil
	}
	data, err := root.ReadFile(partial)
	if err != nil {
		return err
	}
	text, isText := decodeText(data)
	if !isText {
		return nil
	}
	spans := find(saved.SHA256, text)
	if len(spans) == 0 {
		return nil
	}
	if f.IsScratch() {
		f.hidden[saved.SHA256] = spans
		return nil
	}
	var shown strings.Builder
	end := 0
	for _, span := range spans {
		if span[0] < end || span[1] <= span[0] || span[1] > len(text) {
			return errors.New("its secrets are not where the node says")
		}
		shown.WriteString(text[end:span[0]] + secret.Hidden)
		end = span[1]
	}
	return root.WriteFile(filepath.Join(dir, hiddenPrefix+saved.SHA256), []byte(shown.String()+text[end:]), 0o600)
}

// withSecretsHidden returns the text that may be shown of the file at path.
func withSecretsHidden(path, sha256, text string) (string, error) {
	shown, err := os.ReadFile(filepath.Join(filepath.Dir(path), hiddenPrefix+sha256))
	if errors.Is(err, fs.ErrNotExist) {
		return text, nil
	}
	return string(shown), err
}
