package admin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
)

// Routes for the files that wait in a sandbox.
const (
	RouteInventory     = "GET /v1/files"
	RouteRemoveUploads = "DELETE /v1/uploads"
)

const maxInventorySize = 16 << 20

var errDamaged = errors.New("the file changed on its way across the sandbox's edge; try again")

// CopyOf reads what the request of an upload says of its file.
func CopyOf(r *http.Request) staging.Copy {
	query := r.URL.Query()
	modified, _ := time.Parse(time.RFC3339Nano, query.Get("modified")) // With none, the file has the present time.
	return staging.Copy{Holder: staging.Holder(query.Get("holder")), Name: query.Get("name"), Size: r.ContentLength, Modified: modified, Into: query.Get("into")}
}

// Upload streams a file into the sandbox, and checks its hash. A failure leaves nothing there.
func (c *Client) Upload(ctx context.Context, copied staging.Copy, content io.Reader) (File, error) {
	size := copied.Size
	hash := sha256.New()
	body := io.TeeReader(io.LimitReader(content, size), hash)
	if size == 0 {
		body = http.NoBody
	}
	query := url.Values{"name": {copied.Name}, "holder": {string(copied.Holder)}, "modified": {copied.Modified.Format(time.RFC3339Nano)}, "into": {copied.Into}}
	request, err := c.newRequest(ctx, RouteUpload, query, body)
	if err != nil {
		return File{}, err
	}
	request.ContentLength = size
	// A refusal then arrives before the body is sent, not as a broken pipe.
	request.Header.Set("Expect", "100-continue")
	response, err := c.send(request)
	if err != nil {
		return File{}, err
	}
	var file File
	if err := decode(response, &file); err != nil {
		return File{}, err
	}
	if file.Size != size || file.SHA256 != hex.EncodeToString(hash.Sum(nil)) {
		return File{}, errDamaged
	}
	return file, nil
}

// RemoveUploads removes those that were made for a holder.
func (c *Client) RemoveUploads(ctx context.Context, holder staging.Holder) error {
	_, err := call[struct{}](ctx, c, RouteRemoveUploads, url.Values{"holder": {string(holder)}}, nil)
	return err
}

// Inventory lists the downloads that have not been discarded, and the holders of uploads.
func (c *Client) Inventory(ctx context.Context) (found staging.Inventory, err error) {
	response, err := c.open(ctx, RouteInventory, nil, nil)
	if err != nil {
		return found, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(io.LimitReader(response.Body, maxInventorySize)).Decode(&found)
	return found, err
}

// OpenDownload streams the file of that name, usually a download's GUID, from
// Status.DownloadDir. The reader gives io.EOF only if the hash is right.
func (c *Client) OpenDownload(ctx context.Context, name string) (io.ReadCloser, error) {
	response, err := c.open(ctx, RouteDownload, url.Values{"name": {name}}, nil)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	return &checkedBody{
		Closer:  response.Body,
		content: io.TeeReader(http.MaxBytesReader(nil, response.Body, MaxFileSize), hash),
		intact:  func() bool { return response.Trailer.Get(HashTrailer) == hex.EncodeToString(hash.Sum(nil)) },
	}, nil
}

// DiscardDownload removes a download from the sandbox, if it is there.
func (c *Client) DiscardDownload(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, RouteDiscard, url.Values{"name": {name}}, nil)
	return err
}

type checkedBody struct {
	io.Closer
	content io.Reader
	intact  func() bool
}

func (b *checkedBody) Read(p []byte) (int, error) {
	n, err := b.content.Read(p)
	switch {
	case err == io.EOF && !b.intact():
		return n, errDamaged
	case err != nil && err != io.EOF:
		return n, fmt.Errorf("read the download from the sandbox: %w", err)
	}
	return n, err
}
