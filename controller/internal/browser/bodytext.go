package browser

import (
	"bytes"
	"cmp"
	"mime"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/chromedp/cdproto/network"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
)

// ReadBody gives a body as text, or as the bytes that the server sent. Text with control characters is given as both.
func ReadBody(kept network.GetResponseBodyResult, headers map[string]string) (text string, binary []byte) {
	sent := kept.Body
	mediaType, parameters, _ := mime.ParseMediaType(headers["content-type"])
	charset := parameters["charset"]
	// The network process gives the bytes that came. The renderer, which is asked if that has none, has decoded them.
	isRaw := kept.Base64encoded || headers["content-length"] == strconv.Itoa(len(sent)) && headers["content-encoding"] == ""
	if !isRaw && (charset != "" || takenForLatin(mediaType)) {
		sent = encodeAgain(kept.Body, cmp.Or(charset, "windows-1252"))
	}
	isUTF8, hasControls := utf8.Valid(sent), slices.ContainsFunc(sent, isBinaryByte)
	if encoding, _ := htmlindex.Get(charset); encoding != nil && isRaw && !isUTF8 {
		if decoded, err := encoding.NewDecoder().Bytes(sent); err == nil && !bytes.ContainsRune(decoded, utf8.RuneError) && !slices.ContainsFunc(decoded, isBinaryByte) {
			return string(decoded), nil
		}
	}
	switch {
	case kept.Base64encoded && (hasControls || !isUTF8), hasControls && (!isUTF8 || !takenForLatin(mediaType) && !takenForUTF8.MatchString(mediaType)):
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
