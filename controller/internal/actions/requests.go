package actions

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/har"
)

// maxArchivedBytes bounds the bodies of one archive, which is made in memory.
const maxArchivedBytes = 24 << 20

func init() {
	handle(browser.Observing, func(ctx context.Context, logs browser.Logs, p action.Requests) (*action.RequestsReply, error) {
		return &action.RequestsReply{Requests: listRequests(ctx, logs, p)}, nil
	})
	handle(browser.Observing, readRequest)
	handle(browser.Observing, saveHAR)
}

func listRequests(ctx context.Context, logs browser.Logs, p action.Requests) []action.NetworkRequest {
	requests := browser.Newest(logs, slices.DeleteFunc(logs.Requests(p.Clear), func(q action.NetworkRequest) bool {
		return !strings.Contains(q.URL, p.Filter) && q.ResourceType != p.Filter || p.Failed && !q.Failed()
	}), p.Limit)
	logs.MarkRefused(ctx, requests)
	return requests
}

func readRequest(ctx context.Context, logs browser.Logs, p action.ReadRequest) (*action.ExchangeReply, error) {
	reading, cancel := logs.WhileAnswering(ctx, logs.Timeout)
	defer cancel()
	e, err := logs.Exchange(reading, "r"+strings.TrimPrefix(strings.TrimSpace(p.ID), "r"), true)
	if err != nil {
		return nil, err
	}
	marked := []action.NetworkRequest{e.NetworkRequest}
	logs.MarkRefused(ctx, marked)
	e.NetworkRequest = marked[0]
	for _, message := range []*action.HTTPMessage{&e.Request, &e.Response} {
		whole := message.Body
		message.Body = dom.FirstChars(whole, cmp.Or(p.MaxChars, defaultBodyChars))
		message.Truncated = len(message.Body) < len(whole)
		if len(message.Binary) > 0 {
			saved, err := logs.Call.Files.SaveMedia("bin", bytes.NewReader(message.Binary))
			if err != nil {
				return nil, err
			}
			message.Path = saved.Path
		}
		message.Binary = nil
	}
	return &action.ExchangeReply{Exchange: *e}, nil
}

func saveHAR(ctx context.Context, logs browser.Logs, p action.SaveHAR) (*action.HARReply, error) {
	reading, cancel := logs.WhileAnswering(ctx, logs.Timeout)
	defer cancel()
	archive, room, leftOut := har.NewArchive(), int64(maxArchivedBytes), 0
	// The newest have the first claim on the room.
	for _, q := range slices.Backward(listRequests(ctx, logs, action.Requests{Filter: p.Filter, Failed: p.Failed})) {
		e, err := logs.Exchange(reading, q.ID, q.Size < room)
		if errors.Is(err, action.NotFound) { // Newer ones have pushed it out meanwhile.
			continue
		} else if err != nil {
			return nil, err
		}
		if q.Size >= room || e.Request.Missing != "" || e.Response.Missing != "" {
			leftOut++
		}
		room -= int64(len(e.Request.Body) + len(e.Request.Binary) + len(e.Response.Body) + len(e.Response.Binary))
		e.Blocked, e.FailureText = q.Blocked, q.FailureText
		archive.Log.Entries = append(archive.Log.Entries, har.NewEntry(e))
	}
	slices.Reverse(archive.Log.Entries)
	data, err := json.Marshal(archive)
	if err != nil {
		return nil, err
	}
	saved, err := logs.Call.Files.SaveMedia("har", bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if leftOut > 0 {
		logs.Call.Note("%d request(s) lack all or a part of a body. An archive holds %d MiB of those that the browser has kept.", leftOut, maxArchivedBytes>>20)
	}
	return &action.HARReply{Path: saved.Path, Entries: len(archive.Log.Entries)}, nil
}
