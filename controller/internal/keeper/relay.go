package keeper

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime/debug"
	"slices"
	"strconv"

	"github.com/chromedp/cdproto/cdp/jsonv2"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// A message from the browser is never parsed whole. Chromium starts an answer with its ID and an event with its method,
// and ends either with its session.
const (
	endOfMessage   = 0
	idPrefix       = `{"id":`
	attachedPrefix = `{"method":"Target.attachedToTarget",`
	detachedPrefix = `{"method":"Target.detachedFromTarget",`
	sessionPrefix  = `,"sessionId":"`
	sessionSuffix  = `"}`
	// tailBytes is more than the session takes.
	tailBytes = 128
)

const (
	readBytes = 256 << 10
	// A message of up to wholeBytes goes in one frame, since some clients read no other kind. The rest of a longer one
	// follows in pieces, as it comes.
	wholeBytes = 16 << 20
	pieceBytes = 1 << 20
)

// message is one that is being read from the browser.
type message struct {
	request request // zero for an event
	to      *client
	// held buffers pieces until the end of the message names its session, and so its client.
	held      [][]byte
	heldBytes int

	isAnswer, isLong bool
}

// relay hands on what the browser sends, until it ends. It never waits for a client.
func (h *hub) relay(fromBrowser io.Reader) {
	from := bufio.NewReaderSize(fromBrowser, readBytes)
	for h.relayOne(from) == nil {
	}
}

func (h *hub) relayOne(from *bufio.Reader) error {
	defer contain.Panic() // The message is lost, and the browser is not.
	chunk, more, err := readChunk(from)
	if err != nil {
		return err
	}
	var m message
	data := bytes.NewBuffer(make([]byte, 0, len(chunk)+32))
	if id, rest, isAnswer := cutID(chunk); isAnswer {
		m.request = h.takeRequest(id)
		m.isAnswer, m.to, chunk = true, m.request.client, rest
		data.WriteString(idPrefix)
		data.Write(strconv.AppendInt(data.AvailableBuffer(), m.request.id, 10))
	}
	data.Write(chunk)
	for limit := wholeBytes; more; data.Write(chunk) {
		if data.Len() >= limit {
			head := data.Next(data.Len() - tailBytes)
			data, limit = bytes.NewBuffer(append(make([]byte, 0, pieceBytes+readBytes), data.Bytes()...)), pieceBytes
			h.forwardPiece(&m, head)
		}
		if chunk, more, err = readChunk(from); err != nil {
			return err
		}
	}
	h.forwardLastPiece(&m, data.Bytes())
	if m.isLong {
		go debug.FreeOSMemory() // an idle keeper would not collect for minutes
	}
	return nil
}

// readChunk returns the rest of a message, or as much of it as the buffer holds.
func readChunk(from *bufio.Reader) (chunk []byte, more bool, err error) {
	chunk, err = from.ReadSlice(endOfMessage)
	if errors.Is(err, bufio.ErrBufferFull) {
		return chunk, true, nil
	}
	return bytes.TrimSuffix(chunk, []byte{endOfMessage}), false, err
}

func cutID(start []byte) (id int32, rest []byte, ok bool) {
	rest, ok = bytes.CutPrefix(start, []byte(idPrefix))
	end := bytes.IndexByte(rest[:min(len(rest), 16)], ',')
	if !ok || end < 0 {
		return 0, nil, false
	}
	number, err := strconv.ParseInt(string(rest[:end]), 10, 32)
	return int32(number), rest[end:], err == nil
}

// cutSession returns a message's session, and where the field that names it starts.
func cutSession(end []byte) (session string, at int) {
	start := max(0, len(end)-tailBytes)
	tail, closed := bytes.CutSuffix(end[start:], []byte(sessionSuffix))
	at = bytes.LastIndex(tail, []byte(sessionPrefix))
	if !closed || at < 0 || bytes.IndexByte(tail[at+len(sessionPrefix):], '"') >= 0 {
		return "", 0
	}
	return string(tail[at+len(sessionPrefix):]), start + at
}

func (h *hub) forwardPiece(m *message, data []byte) {
	if !m.isLong && !m.isAnswer {
		m.to = h.soleClient()
	}
	m.isLong = true
	if m.to != nil {
		m.to.outbox.add(piece{data: data})
	} else if m.heldBytes <= maxQueuedBytes { // past this no outbox could take the message, so the rest is dropped
		m.held, m.heldBytes = append(m.held, data), m.heldBytes+len(data)
	}
}

func (h *hub) forwardLastPiece(m *message, data []byte) {
	if m.request.answer != nil {
		m.request.answer <- slices.Concat(append(m.held, data)...)
		return
	}
	session, at := cutSession(data)
	if m.to == nil && !m.isAnswer {
		m.to = h.clientOf(session)
	}
	if !m.isLong {
		h.trackSessions(data, session)
	}
	if m.to == nil {
		return
	}
	if session == m.to.root {
		data = append(data[:at], '}')
	}
	pieces := make([]piece, 0, len(m.held)+1)
	for _, held := range m.held {
		pieces = append(pieces, piece{data: held})
	}
	m.to.outbox.add(append(pieces, piece{data: data, last: true})...)
}

func (h *hub) trackSessions(data []byte, parent string) {
	attached, detached := bytes.HasPrefix(data, []byte(attachedPrefix)), bytes.HasPrefix(data, []byte(detachedPrefix))
	if !attached && !detached {
		return
	}
	var event struct {
		Params sessionParams `json:"params"`
	}
	switch err := jsonv2.Unmarshal(data, &event, lenientText); {
	case err != nil || event.Params.SessionID == "":
	case attached:
		h.attached(event.Params.SessionID, parent)
	default:
		h.detached(event.Params.SessionID)
	}
}
