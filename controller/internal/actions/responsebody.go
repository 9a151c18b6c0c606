package actions

import (
	"bytes"
	"cmp"
	"context"
	"mime"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chromedp/cdproto/network"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
)

const defaultBodyChars = 200_000

func init() { handle(browser.Waiting, responseBody) }

func responseBody(ctx context.Context, logs browser.Logs, p action.ResponseBody) (*action.ResponseBodyReply, error) {
	found, err := logs.AwaitResponse(ctx, urlMatcher(p.URL))
	if err != nil {
		return nil, err
	}
	text, binary := readBody(found.Kept, found.Headers["content-type"])
	text, binary = found.Mask.Text(text), found.Mask.Bytes(binary)
	found.Body = dom.FirstChars(text, cmp.Or(p.MaxChars, defaultBodyChars))
	found.Truncated = len(found.Body) < len(text)
	if len(binary) > browser.MaxBodyBytes {
		return nil, action.Errorf(action.TooLarge, "the body has %d bytes, and the limit is %d MiB; navigate to its URL to download it", len(binary), browser.MaxBodyBytes>>20)
	}
	if len(binary) > 0 {
		saved, err := logs.Call.Files.SaveMedia("bin", bytes.NewReader(binary))
		if err != nil {
			found.PutBack() // It can be asked for again once there is room.
			return nil, err
		}
		found.Path, found.Size, found.SHA256 = saved.Path, saved.Size, saved.SHA256
	}
	return &action.ResponseBodyReply{Response: found.Response}, nil
}

// readBody gives a body as text, or as the bytes that the server sent. Text with control characters is given as both.
func readBody(kept network.GetResponseBodyResult, contentType string) (text string, binary []byte) {
	sent := kept.Body
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	charset := parameters["charset"]
	if !kept.Base64encoded && (charset != "" || takenForLatin(mediaType)) {
		// The browser has decoded it.
		sent = encodeAgain(kept.Body, cmp.Or(charset, "windows-1252"))
	}
	isUTF8, hasControls := utf8.Valid(sent), slices.ContainsFunc(sent, isBinaryByte)
	switch {
	case kept.Base64encoded && (hasControls || !isUTF8), hasControls && !isUTF8:
		return "", sent
	case hasControls:
		return string(sent), sent
	case isUTF8 && charset == "":
		return string(sent), nil
	}
	return string(kept.Body), nil
}

var takenForUTF8 = regexp.MustCompile(`^text/html$|xml$|json$|script$`)

// takenForLatin is true of the types that the browser decodes as Windows-1252 when they name no charset.
func takenForLatin(mediaType string) bool {
	return strings.HasPrefix(mediaType, "text/") && !takenForUTF8.MatchString(mediaType)
}

// isBinaryByte is true of the control characters that text has no use for.
func isBinaryByte(c byte) bool {
	return c < ' ' && c != '\t' && c != '\n' && c != '\f' && c != '\r' && c != '\x1b'
}

// encodeAgain undoes the decoding from a charset of one byte to a character, in which any bytes pass for text. In
// other charsets binary data fails to decode, and the browser then gives the bytes.
func encodeAgain(text []byte, charset string) []byte {
	encoding, _ := htmlindex.Get(charset)
	table, isSingleByte := encoding.(*charmap.Charmap)
	if !isSingleByte {
		return text
	}
	sent := make([]byte, 0, len(text))
	for _, r := range string(text) {
		c, known := table.EncodeRune(r)
		switch {
		case known:
		case r >= 0x80 && r < 0xa0: // The browser maps a byte that the table leaves out to the control of its number.
			c = byte(r)
		default: // A byte order mark overruled the charset.
			return text
		}
		sent = append(sent, c)
	}
	return sent
}
