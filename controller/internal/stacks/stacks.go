// Package stacks rewrites V8's stack traces through source maps.
package stacks

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-sourcemap/sourcemap"
)

const (
	// MaxFileBytes bounds a script, and its map.
	MaxFileBytes = 32 << 20
	// A Mapper looks up maxScripts, and keeps maxSegments of their mappings, which take 24 bytes each.
	maxScripts, maxSegments = 24, 4 << 20
)

var (
	place     = regexp.MustCompile(`(?m)(https?://\S+):(\d{1,9}):(\d{1,9})(\)?)$`)
	directive = []byte("sourceMappingURL=")
)

// Mapper parses each script's map once, so it is for the stacks of one moment. It is not safe for concurrent use.
type Mapper struct {
	// Script gives a script's text, and its SourceMap header. Map gives a map that is a file of its own. Either may give nothing.
	Script func(address string) (text []byte, header string)
	Map    func(address string) []byte

	maps     map[string]*sourcemap.Consumer
	segments int
}

// Rewrite gives each frame its place in the sources, and leaves one that has none. It also returns the line of code of
// the first frame that is not a dependency's.
func (m *Mapper) Rewrite(stack string) (rewritten, code string) {
	rewritten = place.ReplaceAllStringFunc(stack, func(frame string) string {
		parts := place.FindStringSubmatch(frame)
		line, _ := strconv.Atoi(parts[2])
		column, _ := strconv.Atoi(parts[3])
		found, ok := m.find(parts[1], line, column)
		if !ok {
			return frame
		}
		if code == "" && !strings.Contains(found.source, "node_modules/") {
			code = lineOf(found.content, found.line)
		}
		return fmt.Sprintf("%s:%d:%d%s", found.source, found.line, found.column, parts[4])
	})
	return rewritten, code
}

// position counts from 1, as a stack does.
type position struct {
	source, content string
	line, column    int
}

func (m *Mapper) find(script string, line, column int) (found position, ok bool) {
	// The library indexes by whatever numbers a map holds, and a page wrote those.
	defer func() { ok = recover() == nil && ok }()
	if _, tried := m.maps[script]; !tried && len(m.maps) < maxScripts {
		if m.maps == nil {
			m.maps = map[string]*sourcemap.Consumer{}
		}
		m.maps[script] = nil
		m.maps[script] = m.load(script)
	}
	parsed := m.maps[script]
	if parsed == nil {
		return position{}, false
	}
	source, _, line, column, ok := parsed.Source(line, column-1)
	return position{source, parsed.SourceContent(source), line, column + 1}, ok && source != ""
}

func (m *Mapper) load(script string) *sourcemap.Consumer {
	base, err := url.Parse(script)
	if err != nil {
		return nil
	}
	text, link := m.Script(script)
	if link == "" {
		link = linkIn(text)
	}
	var data []byte
	if inline, isInline := strings.CutPrefix(link, "data:"); isInline {
		data = decodeData(inline)
	} else if base, err = base.Parse(link); err != nil || link == "" {
		return nil
	} else {
		data = m.Map(base.String())
	}
	data = bytes.TrimPrefix(bytes.TrimPrefix(data, []byte("\ufeff")), []byte(")]}'"))
	segments := bytes.Count(data, []byte(",")) + bytes.Count(data, []byte(";"))
	if len(data) > MaxFileBytes || m.segments+segments > maxSegments {
		return nil
	}
	m.segments += segments
	base.RawQuery = ""                                // It would be added to each source's name.
	parsed, _ := sourcemap.Parse(base.String(), data) // A broken map is as good as none.
	return parsed
}

// linkIn finds the last comment that names a map.
func linkIn(script []byte) string {
	before, link := script, []byte(nil)
	if at := bytes.LastIndex(script, directive); at >= 0 {
		before, link = script[:at], script[at+len(directive):]
	}
	if !bytes.HasSuffix(before, []byte("//# ")) && !bytes.HasSuffix(before, []byte("//@ ")) {
		return ""
	}
	link, _, _ = bytes.Cut(link, []byte("\n"))
	return string(bytes.TrimSpace(link))
}

func decodeData(address string) []byte {
	kind, content, _ := strings.Cut(address, ",")
	if strings.HasSuffix(kind, ";base64") {
		data, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(content, "="))
		return data
	}
	text, _ := url.PathUnescape(content)
	return []byte(text)
}

func lineOf(content string, number int) string {
	for line := range strings.Lines(content) {
		if number--; number == 0 {
			return strings.TrimSpace(line)
		}
	}
	return ""
}
