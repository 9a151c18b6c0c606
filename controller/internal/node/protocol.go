// Package node is the link between a gateway and a browser on another machine.
//
// The node dials a WebSocket, and the roles are then reversed: inside it the gateway is an HTTP/2 client and the node
// the server. HTTP/2 supplies side-by-side calls, cancellation, flow control for each file, and heartbeats. A call
// and its answer are each a tar stream: one JSON entry, then the files.
package node

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/audit"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/vault"
)

// PathPrefix is where the gateway's handler must be mounted.
const PathPrefix = "/node/"

const (
	joinPath    = PathPrefix + "join"
	linkPath    = PathPrefix + "link"
	subprotocol = "sandbox-browser.node.v1"

	// Routes inside the link.
	offerPath   = "/offer"
	callPath    = "/call"
	cancelPath  = "/cancel/"
	receiptPath = "/receipt/"
	viewPath    = "/view/"
)

// Limits of a link.
const (
	maxCalls     = 64
	maxTunnels   = 32
	maxFiles     = 256
	maxCallBytes = 8 * action.MaxRequestBytes // JSON escapes can make a request that much longer.
	maxSmallJSON = 64 << 10

	// A link that has been silent for pingAfter is pinged, and is dead if pingTimeout passes with no answer.
	pingAfter   = 4 * time.Second
	pingTimeout = 6 * time.Second
	// streamWindow is how much of one file can be queued ahead of another call.
	streamWindow = 1 << 20
)

func linkProtocols() *http.Protocols {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true) // The WebSocket around it has the TLS.
	return &protocols
}

func linkConfig() *http.HTTP2Config {
	return &http.HTTP2Config{
		MaxConcurrentStreams:          2*maxCalls + maxTunnels,
		MaxReadFrameSize:              64 << 10,
		MaxReceiveBufferPerStream:     streamWindow,
		MaxReceiveBufferPerConnection: 4<<20 - 1,
		SendPingTimeout:               pingAfter,
		PingTimeout:                   pingTimeout,
	}
}

// nodeOffer is a node's version, and the profiles that it offers.
type nodeOffer struct {
	Version        string   `json:"version"`
	Profiles       []string `json:"profiles"`
	DefaultProfile string   `json:"defaultProfile"`
}

// joinReply answers a join.
type joinReply struct {
	Name       string `json:"name"`
	Credential string `json:"credential"`
}

// callHead starts a call. The request holds no path: Uploads files follow instead.
type callHead struct {
	// ID names the call at cancelPath. A stream that only breaks off is no cancellation: the link may have been lost.
	ID      string          `json:"id,omitempty"`
	Action  string          `json:"action"`
	Request json.RawMessage `json:"request"`
	Session string          `json:"session"`
	Agent   string          `json:"agent"`
	Client  string          `json:"client,omitempty"`
	// Operator lets the gateway's operator see every tab and cookie of the browsers that the node offers.
	Operator bool `json:"operator,omitempty"`
	Uploads  int  `json:"uploads,omitempty"`
	// MaxFileSize is the gateway's limit on one file, and Confirms says that it sends receipts.
	MaxFileSize int64 `json:"maxFileSize,omitempty"`
	Confirms    bool  `json:"confirms,omitempty"`
	// Parcel is what the call needs of the gateway's stored logins and states.
	Parcel *vault.Parcel `json:"parcel,omitempty"`
	// Permissions are the caller's. With any, Action begins with limitedPrefix.
	Permissions *action.Permissions `json:"permissions,omitempty"`
}

// answerHead starts an answer. Each path in Result is the position of one of the files that follow.
type answerHead struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  *action.Error   `json:"error,omitempty"`
	// Receipt is to be sent back once the caller has the answer and its files.
	Receipt string `json:"receipt,omitempty"`
	// Back answers the call's Parcel.
	Back  vault.Receipt `json:"back,omitzero"`
	Facts audit.Facts   `json:"facts,omitzero"`
	// Hidden says where the downloads, by their SHA-256, repeat a secret.
	Hidden map[string][]files.Span `json:"hidden,omitempty"`
}

// writeStream sends files under their own names, unless it is given others.
func writeStream(w io.Writer, head any, files []*os.File, names ...string) error {
	data, err := json.Marshal(head)
	if err != nil {
		return err
	}
	// The stream has no trailer, so that the reader is done when it has what the head announced.
	archive := tar.NewWriter(w)
	if err := writeEntry(archive, "head", int64(len(data)), bytes.NewReader(data)); err != nil {
		return err
	}
	for i, file := range files {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		header := &tar.Header{Name: filepath.Base(file.Name()), Size: info.Size(), ModTime: info.ModTime(), Format: tar.FormatPAX}
		if names != nil {
			header.Name = names[i]
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyN(archive, file, header.Size); err != nil {
			return err
		}
	}
	return nil
}

func writeEntry(archive *tar.Writer, name string, size int64, content io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: size}); err != nil {
		return err
	}
	_, err := io.CopyN(archive, content, size)
	return err
}

// errInvalidMessage marks a stream that arrived, and breaks the protocol or a limit.
var errInvalidMessage = errors.New("invalid message")

func readHead(archive *tar.Reader, limit int64, head any) error {
	entry, err := archive.Next()
	if err != nil {
		return err
	}
	if entry.Size > limit {
		return fmt.Errorf("%w: %d bytes, where the limit is %d", errInvalidMessage, entry.Size, limit)
	}
	data, err := io.ReadAll(archive)
	if err != nil {
		return err
	}
	if err = checkItemCount(data); err == nil {
		err = json.Unmarshal(data, head)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errInvalidMessage, err)
	}
	return nil
}

// maxListItems bounds the items in all the lists of a message. Three bytes of JSON can become a whole struct, so a
// limit on bytes alone would not bound memory.
const maxListItems = 200_000

func checkItemCount(data []byte) error {
	var open []byte
	items, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == '{':
			open = append(open, c)
		case len(open) == 0:
		case c == ']' || c == '}':
			open = open[:len(open)-1]
		case c == ',' && open[len(open)-1] == '[':
			if items++; items > maxListItems {
				return fmt.Errorf("more than %d list items", maxListItems)
			}
		}
	}
	return nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // They were only read.
	}
}
