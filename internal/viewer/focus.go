package viewer

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"

	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// maxFocusDepth bounds the frames and closed shadow roots between a tab and its focused field.
const maxFocusDepth = 32

var (
	//go:embed script/typing.js
	typingScript string
	//go:embed script/fields.js
	fieldsScript string
	// installScript gives a document its `typing`, once.
	installScript = "function (order) { return (" + typingScript + ")(order, " + fieldsScript + ") }"
)

// focus is where a key would go.
type focus struct {
	// document names the one that holds the field, and world is ours in it. top is ours in the tab's own.
	document   string
	world, top secret.IsolatedWorld
	// origins are those of the tab's document and of each frame down to the field, any of which could take the key.
	origins []string
	element
}

// element is what fields.js says of the one that has the focus.
type element struct {
	Nothing  bool   `json:"nothing"`
	Editable bool   `json:"editable"`
	Secret   bool   `json:"secret"`
	Keyboard string `json:"keyboard"`
	// Choice is set if a list or a picker was open.
	Choice *Question `json:"choice"`
	// Refused names what refuse.js has kept from opening, and Copied is what the page's own button has copied.
	Refused string `json:"refused"`
	Copied  string `json:"copied"`
}

func (f focus) origin() string { return f.origins[len(f.origins)-1] }

type domNode struct {
	ID          int       `json:"backendNodeId"`
	Frame       string    `json:"frameId"`
	Name        string    `json:"localName"`
	Document    *struct{} `json:"contentDocument"`
	RootType    string    `json:"shadowRootType"`
	ShadowRoots []domNode `json:"shadowRoots"`
}

type remoteObject struct {
	ID string `json:"objectId"`
}

// locate follows a tab's focus through frames and closed shadow roots, and watches each document on the way. If it
// finds a list open, it asks the person for their choice.
func (s *stage) locate(ctx context.Context, t *tab) (f focus, err error) {
	err = s.watch(ctx, &f, t, string(t.session.ID()), t.ID)
	f.top = f.world
	var root int
	for depth := 0; err == nil && depth < maxFocusDepth; depth++ {
		var active domNode
		if active, err = s.activeIn(ctx, f.world, root); err != nil {
			break
		}
		switch {
		case active.Frame != "" && active.Name != "html":
			session := f.world.Session
			if active.Document == nil { // It has a process of its own.
				session, err = s.Attach(ctx, active.Frame)
			}
			if root = 0; err == nil {
				err = s.watch(ctx, &f, t, session, active.Frame)
			}
		case len(active.ShadowRoots) > 0 && active.ShadowRoots[0].RootType == "closed":
			root = active.ShadowRoots[0].ID
		default:
			// Not cut short: the list that this closes must reach the person.
			whole, cancel := s.pageContext(troubleAfter)
			defer cancel()
			err = f.world.Call(whole, &f.element, "function () { return typing.describe() }", nil)
			if notice := refusals[f.Refused]; notice != "" {
				s.v.update(func() { s.tellHolderLocked(Output{Notice: notice}) })
			}
			if f.Copied != "" && len(f.Copied) <= maxTextBytes {
				s.giveCopy(f.Copied)
			}
			if f.Choice != nil {
				s.askForChoice(t, f)
				return f, errAsked
			}
			return f, err
		}
	}
	if err == nil {
		err = errors.New("the focused field is too deep in the page")
	}
	return f, err
}

// watch gives a frame's document our script, and makes it the one that f is about.
func (s *stage) watch(ctx context.Context, f *focus, t *tab, session, frame string) (err error) {
	if f.world, err = secret.OpenWorld(ctx, s, session, frame); err != nil {
		return err
	}
	var self struct {
		ID     string `json:"id"`
		Origin string `json:"origin"`
	}
	if err := f.world.Call(ctx, &self, installScript, params{"id": rand.Text(), "maxLength": secret.MaxValueBytes, "channel": refusalChannel}); err != nil {
		return err
	}
	if f.origins != nil && self.Origin == secret.Opaque {
		self.Origin = f.origins[0] // The controller also knows such a frame by its tab's origin.
	}
	f.document, f.origins = self.ID, append(f.origins, self.Origin)
	if read(s.v, func() bool { return s.guard.documents[self.ID].IsolatedWorld == f.world }) {
		return nil
	}
	if err := s.Call(ctx, session, "Runtime.addBinding", params{"name": "reportSecret", "executionContextId": f.world.Context}, nil); err != nil {
		return err
	}
	s.v.update(func() { s.guard.addLocked(self.ID, watched{f.world, t.ID, self.Origin}) })
	return nil
}

// activeIn describes the focused element of a closed shadow root, or of the document if root is zero.
func (s *stage) activeIn(ctx context.Context, world secret.IsolatedWorld, root int) (active domNode, err error) {
	group := rand.Text()
	defer s.Session(cdptarget.SessionID(world.Session)).Post("Runtime.releaseObjectGroup", params{"objectGroup": group})
	call := params{"functionDeclaration": "function () { return typing.enter(this instanceof ShadowRoot ? this : document) }", "objectGroup": group}
	if root == 0 {
		call["executionContextId"] = world.Context
	} else {
		var resolved struct {
			Object remoteObject `json:"object"`
		}
		if err := s.Call(ctx, world.Session, "DOM.resolveNode", params{"backendNodeId": root, "executionContextId": world.Context, "objectGroup": group}, &resolved); err != nil {
			return active, err
		}
		call["objectId"] = resolved.Object.ID
	}
	var entered struct {
		Element remoteObject `json:"result"`
	}
	if err := s.Call(ctx, world.Session, "Runtime.callFunctionOn", call, &entered); err != nil || entered.Element.ID == "" {
		return active, err
	}
	var described struct {
		Node domNode `json:"node"`
	}
	err = s.Call(ctx, world.Session, "DOM.describeNode", params{"objectId": entered.Element.ID, "depth": 0, "pierce": true}, &described)
	return described.Node, err
}

// inspectFocus tells the holder's page where its typing would go.
func (s *stage) inspectFocus(ctx context.Context, t *tab) error {
	f, err := s.locate(ctx, t)
	if err != nil {
		return err
	}
	found := Focus{Origin: f.origin(), Editable: f.Editable, Secret: f.Secret, Keyboard: clip(f.Keyboard, 16)}
	if read(s.v, func() bool { return t.fitted.Touch }) {
		err = f.top.Call(ctx, &found.Fields, "function (inFrame) { return typing.boxes(inFrame) }", f.Editable)
	}
	s.v.update(func() {
		if s.shown == t {
			s.focus = found
		}
	})
	return err
}

// revealFocus keeps the field in sight when a phone's keyboard has taken half of the screen.
func (s *stage) revealFocus(t *tab) {
	if !read(s.v, func() bool { return t.fitted.Touch && s.focus.Editable && s.trouble == "" && len(s.questions) == 0 }) {
		return
	}
	ctx, cancel := s.pageContext(briefTimeout)
	defer cancel()
	if f, err := s.locate(ctx, t); err == nil {
		_ = f.world.Call(ctx, nil, "function () { typing.reveal() }", nil) // The person can scroll.
	}
}
