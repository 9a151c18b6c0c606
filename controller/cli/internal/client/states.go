package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

func stateFilePath(name string) string { return "/states/" + url.PathEscape(name) + "/file" }

// ImportState sends Playwright's storageState file.
func (c *Client) ImportState(ctx context.Context, caller action.Caller, name string, allow []string, file io.Reader) (action.Result, error) {
	query := wire.CallerQuery(caller)
	query["allow"] = allow
	data, err := c.read(ctx, http.MethodPut, stateFilePath(name), query, file)
	if err != nil {
		return action.Result{}, err
	}
	return action.Request{Params: action.SaveState{}}.Spec().DecodeResult(data)
}

// ExportState fetches a state as that file.
func (c *Client) ExportState(ctx context.Context, caller action.Caller, name string) ([]byte, error) {
	return c.read(ctx, http.MethodGet, stateFilePath(name), wire.CallerQuery(caller), nil)
}
