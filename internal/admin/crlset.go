package admin

import (
	"bytes"
	"context"
	"net/url"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/crlset"
)

// RouteCRLSet takes a list in Chromium's format as its body.
const RouteCRLSet = "PUT /v1/crlset"

// SetCRLSet gives the browser its list of revoked certificates, and returns when it has read it. A browser keeps
// the first that it is given.
func (c *Client) SetCRLSet(ctx context.Context, set crlset.Set) error {
	_, err := call[struct{}](ctx, c, RouteCRLSet, url.Values{"currentAt": {set.CurrentAt.Format(time.RFC3339)}}, bytes.NewReader(set.Data))
	return err
}
