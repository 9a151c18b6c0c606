package actions

import (
	"bytes"
	"cmp"
	"context"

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
	text, binary := browser.ReadBody(found.Kept, found.Headers)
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
