package secret

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	// World names the isolated world of this package's scripts, where a page can neither see nor deceive them.
	World = "sandbox-browser-secret"
	// frameTimeout bounds the wait for one tab or frame, which may be frozen or held by a dialog.
	frameTimeout = 3 * time.Second
)

// Browser is a CDP connection with flat sessions. It is safe for concurrent use.
type Browser interface {
	// Call runs a command in a session, or in the browser's own if that is empty. result may be nil.
	Call(ctx context.Context, session, method string, params, result any) error
	// Attach opens a session on a target, which lasts as long as the connection.
	Attach(ctx context.Context, target string) (session string, err error)
}

// args are the parameters of one command, written where it is sent.
type args map[string]any

type target struct {
	ID   string `json:"targetId"`
	Type string `json:"type"`
	URL  string `json:"url"`
	// Parent is the tab or frame that holds a frame with a process of its own.
	Parent string `json:"parentId"`
}

// document is what a frame holds.
type document struct {
	// tab is the target of the frame's tab.
	tab target
	top bool
	// unresponsive marks one that did not answer. Its origin is then its address's, or empty for any.
	unresponsive bool

	Origin     string `json:"origin"`
	Born       Time   `json:"born"`
	Redirected bool   `json:"redirected"`
	// Stored is what the origin keeps in web storage and in the cookies that script can read.
	Stored string `json:"stored"`
}

// mayHaveOrigin counts an opaque origin only at the top, since many advertisements have one.
func (d document) mayHaveOrigin(origin string) bool {
	return (d.Origin == origin || d.Origin == "") && (origin != Opaque || d.top)
}

//go:embed script/document.js
var documentScript string

func listTargets(ctx context.Context, b Browser) ([]target, error) {
	var listed struct {
		Targets []target `json:"targetInfos"`
	}
	err := b.Call(ctx, "", "Target.getTargets", args{}, &listed)
	return listed.Targets, err
}

// listDocuments lists the documents of every tab. It reads the storage of one origin, if that is not empty.
func listDocuments(ctx context.Context, b Browser, storageOf string) ([]document, error) {
	targets, err := listTargets(ctx, b)
	if err != nil {
		return nil, err
	}
	byID := map[string]target{}
	for _, t := range targets {
		byID[t.ID] = t
	}
	found := make([][]document, len(targets))
	var group sync.WaitGroup
	for i, t := range targets {
		if t.Type != "page" && t.Type != "iframe" {
			continue
		}
		tab := t
		for steps := len(targets); steps > 0 && tab.Type == "iframe" && byID[tab.Parent].ID != ""; steps-- {
			tab = byID[tab.Parent]
		}
		group.Go(func() {
			defer contain.Panic()
			// What cannot be read counts as a document that does not answer.
			found[i] = []document{{unresponsive: true, Origin: OriginOf(t.URL), tab: tab, top: t.Type == "page"}}
			documents, err := documentsOf(ctx, b, t, storageOf)
			if err != nil {
				return
			}
			for i := range documents {
				documents[i].tab, documents[i].top = tab, i == 0 && t.Type == "page"
			}
			found[i] = documents
		})
	}
	group.Wait()
	var all []document
	for _, documents := range found {
		all = append(all, documents...)
	}
	return all, context.Cause(ctx)
}

type frameTree struct {
	Frame struct {
		ID string `json:"id"`
	} `json:"frame"`
	Children []frameTree `json:"childFrames"`
}

// documentsOf lists the target's own document first. It asks each for its origin, which a blank frame or popup inherits.
func documentsOf(ctx context.Context, b Browser, t target, storageOf string) (documents []document, err error) {
	ctx, cancel := context.WithTimeout(ctx, frameTimeout)
	defer cancel()
	session, err := b.Attach(ctx, t.ID)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Tree frameTree `json:"frameTree"`
	}
	if err := b.Call(ctx, session, "Page.getFrameTree", args{}, &answer); err != nil {
		return nil, err
	}
	for frames := []frameTree{answer.Tree}; len(frames) > 0; frames = append(frames[1:], frames[0].Children...) {
		var d document
		world, err := OpenWorld(ctx, b, session, frames[0].Frame.ID)
		if err == nil {
			err = world.Call(ctx, &d, documentScript, storageOf)
		}
		switch {
		case err == nil:
			documents = append(documents, d)
		case ctx.Err() != nil || len(documents) == 0:
			return nil, err
		} // Otherwise the frame has gone meanwhile.
	}
	return documents, nil
}

// IsolatedWorld is [World] in one document.
type IsolatedWorld struct {
	Browser Browser
	Session string
	Context int
}

// OpenWorld returns the world of the document that a frame holds now.
func OpenWorld(ctx context.Context, b Browser, session, frame string) (IsolatedWorld, error) {
	var created struct {
		Context int `json:"executionContextId"`
	}
	err := b.Call(ctx, session, "Page.createIsolatedWorld", args{"frameId": frame, "worldName": World}, &created)
	return IsolatedWorld{b, session, created.Context}, err
}

// Call runs a function with one argument, and decodes what it returns.
func (w IsolatedWorld) Call(ctx context.Context, result any, function string, argument any) error {
	var answer struct {
		Result struct {
			Value json.RawMessage `json:"value"`
		} `json:"result"`
		Exception *struct{} `json:"exceptionDetails"`
	}
	err := w.Browser.Call(ctx, w.Session, "Runtime.callFunctionOn", args{
		"functionDeclaration": function, "executionContextId": w.Context, "arguments": []args{{"value": argument}},
		"returnByValue": true, "awaitPromise": true,
	}, &answer)
	switch {
	case err != nil:
		return err
	case answer.Exception != nil:
		return errors.New("our script failed in the page")
	case result == nil:
		return nil
	}
	return json.Unmarshal(answer.Result.Value, result)
}

// OriginOf is empty for an address that does not tell its origin.
func OriginOf(address string) string {
	address, _, _ = strings.Cut(strings.TrimPrefix(address, "blob:"), "#")
	scheme, rest, _ := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(rest, "/")
	parsed, err := url.Parse(scheme + "://" + authority)
	if err != nil || parsed.Host == "" {
		return ""
	}
	return parsed.Scheme + "://" + parsed.Host
}

// callInTab runs one command in a tab's own session.
func callInTab(ctx context.Context, b Browser, tab, method string, params args, result any) error {
	session, err := b.Attach(ctx, tab)
	if err != nil {
		return err
	}
	return b.Call(ctx, session, method, params, result)
}

// ForgetHistory drops all that Back and Forward would bring into a tab: live documents, and what their forms held.
func ForgetHistory(ctx context.Context, b Browser, tab string) error {
	if err := callInTab(ctx, b, tab, "Page.resetNavigationHistory", args{}, nil); err != nil {
		return fmt.Errorf("clear a tab's history: %w", err)
	}
	return nil
}

// endWorkers ends an origin's workers that can outlast its documents. A service worker starts anew when it is needed.
func endWorkers(ctx context.Context, b Browser, origin string) error {
	targets, err := listTargets(ctx, b)
	for _, t := range targets {
		if (t.Type == "shared_worker" || t.Type == "service_worker") && OriginOf(t.URL) == origin {
			_ = b.Call(ctx, "", "Target.closeTarget", args{"targetId": t.ID}, nil) // It is refused for one that has just ended.
		}
	}
	return err
}
