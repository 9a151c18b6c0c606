package viewer

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"slices"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

const (
	maxQuestions    = 32
	maxMessageBytes = 4 << 10
)

var errAsked = errors.New("the page is asking something, so what you typed was not passed on")

var (
	//go:embed script/refuse.js
	refuseScript   string
	refusalChannel = rand.Text()
	refusals       = map[string]string{
		"passkey":  "The site asked for a passkey or a security key, which cannot be used from here. Choose another way to sign in.",
		"identity": "The site asked for the browser's own sign-in window, which cannot be used from here. Choose another way to sign in.",
		"other":    "The site asked for a permission, a device, a printer or a window of the browser, which cannot be used from here.",
	}
)

// question waits for the person. The first is shown, and no input reaches the page until it is answered.
type question struct {
	Question
	target  string
	session *cdp.Session
	// accept gives the person's answer, and may wait. decline is for any other end, and must not. Either may be nil.
	accept  func(context.Context, Input) error
	decline func()
	// files are those that have been received for it.
	files []string
}

func (q *question) isDialog() bool {
	return slices.Contains([]string{"alert", "confirm", "prompt", "beforeunload"}, q.Kind)
}

func (s *stage) askLocked(q *question) {
	if s.v.control.ending && s.guard.clearing || len(s.questions) >= maxQuestions {
		if s.guard.unasked++; q.decline != nil {
			q.decline()
		}
		return
	}
	q.ID = rand.Text()
	s.questions = append(s.questions, q)
	s.disturb(errAsked)
	s.undisturbed, s.disturb = context.WithCancelCause(context.Background())
}

// withdrawLocked removes questions, and returns them.
func (s *stage) withdrawLocked(matches func(*question) bool) (withdrawn []*question) {
	s.questions = slices.DeleteFunc(s.questions, func(q *question) bool {
		if !matches(q) {
			return false
		}
		withdrawn = append(withdrawn, q)
		return true
	})
	return withdrawn
}

func (s *stage) declineLocked(matches func(*question) bool) {
	for _, q := range s.withdrawLocked(matches) {
		if q.decline != nil {
			q.decline()
		}
	}
}

// answer also settles the other requests that wait for the same login.
func (s *stage) answer(ctx context.Context, in Input) (err error) {
	var answered []*question
	s.v.update(func() {
		if len(s.questions) == 0 || s.questions[0].ID != in.ID {
			return // It was withdrawn meanwhile, which the page is about to show.
		}
		first := s.questions[0]
		same := func(q *question) bool {
			return q == first || q.Kind == "login" && first.Kind == "login" && q.Origin == first.Origin && q.Message == first.Message
		}
		if in.Accept {
			answered = s.withdrawLocked(same)
		} else {
			s.declineLocked(same)
		}
	})
	for _, q := range answered {
		if q.accept != nil {
			err = errors.Join(err, q.accept(ctx, in))
		}
	}
	return err
}

// intercept has the browser report what it would otherwise ask in a window of its own.
func intercept(session *cdp.Session) {
	session.Post("Page.setInterceptFileChooserDialog", params{"enabled": true})
	// The browser reports a challenge only for a request that was held.
	session.Post("Fetch.enable", params{"handleAuthRequests": true, "patterns": []params{{"urlPattern": "*"}}})
	script := "(" + refuseScript + `)("` + refusalChannel + `")`
	session.Post("Page.addScriptToEvaluateOnNewDocument", params{"source": script})
	session.Post("Runtime.evaluate", params{"expression": script})
	session.Post("Target.setAutoAttach", autoAttach("iframe", false))
}

// heldRequest has the fields of Fetch.requestPaused and Fetch.authRequired.
type heldRequest struct {
	ID        string `json:"requestId"`
	Challenge struct {
		Source string `json:"source"`
		Origin string `json:"origin"`
		Realm  string `json:"realm"`
	} `json:"authChallenge"`
}

type dialogEvent struct {
	URL     string `json:"url"`
	Type    string `json:"type"`
	Message string `json:"message"`
	Default string `json:"defaultPrompt"`
}

func (s *stage) watchPromptsLocked(session *cdp.Session, target string) {
	cdp.OnAs(session, "Fetch.requestPaused", func(r *heldRequest) { session.Post("Fetch.continueRequest", params{"requestId": r.ID}) })
	on(s, session, "Fetch.authRequired", func(r *heldRequest) { s.askForLoginLocked(session, target, r) })
	on(s, session, "Page.fileChooserOpened", func(e *chooserEvent) { go s.askForFiles(session, target, e) })
	on(s, session, "Page.javascriptDialogOpening", func(e *dialogEvent) { s.askDialogLocked(session, target, e) })
	on(s, session, "Page.javascriptDialogClosed", func(*struct{}) {
		s.withdrawLocked(func(q *question) bool { return q.session == session && q.isDialog() })
	})
	on(s, session, "Page.downloadWillBegin", func(*struct{}) {
		s.tellHolderLocked(Output{Notice: "The download stays in this browser, where the agent can collect it."})
	})
}

func (s *stage) tellHolderLocked(output Output) {
	for _, c := range s.v.clients {
		if s.v.control.heldBy(c) {
			c.tell(output)
		}
	}
}

func (s *stage) askDialogLocked(session *cdp.Session, target string, e *dialogEvent) {
	settle := func(accept bool, text string) {
		session.Post("Page.handleJavaScriptDialog", params{"accept": accept, "promptText": text})
	}
	if s.leaving {
		settle(e.Type == "beforeunload", "")
		return
	}
	q := &question{
		Question: Question{Kind: e.Type, Origin: secret.OriginOf(e.URL), Message: clip(e.Message, maxMessageBytes), Value: clip(e.Default, maxMessageBytes)},
		target:   target, session: session,
		accept: func(_ context.Context, in Input) error {
			settle(true, in.Text)
			return nil
		},
	}
	q.decline = func() {
		if s.v.control.active { // Otherwise it is the agent's to answer.
			settle(false, "")
		}
	}
	if t := s.tabLocked(target); t != nil && e.Type == "prompt" && s.v.control.active {
		s.holdLocked(t, focus{document: target, origins: []string{q.Origin, secret.OriginOf(t.URL)}})
	}
	s.askLocked(q)
}

func (s *stage) askForLoginLocked(session *cdp.Session, target string, r *heldRequest) {
	settle := func(response params) {
		session.Post("Fetch.continueWithAuth", params{"requestId": r.ID, "authChallengeResponse": response})
	}
	origin := r.Challenge.Origin
	s.askLocked(&question{
		Question: Question{Kind: "login", Origin: origin, Message: clip(r.Challenge.Realm, 200)}, target: target, session: session,
		accept: func(_ context.Context, in Input) error {
			// No document sees it, so none is sealed, but the site may repeat it.
			s.v.options.Secrets.Enter(origin, in.Password, 0)
			settle(params{"response": "ProvideCredentials", "username": in.Text, "password": in.Password})
			return nil
		},
		decline: func() { settle(params{"response": "CancelAuth"}) },
	})
}

// askForChoice stands in for the list of a select element, or the picker of a date or a colour, which has just been closed.
func (s *stage) askForChoice(t *tab, f focus) {
	q := &question{Question: *f.Choice, target: t.ID, session: t.session, accept: func(_ context.Context, in Input) error {
		// Its change may open a dialog, or another page.
		ctx, cancel := s.pageContext(troubleAfter)
		defer cancel()
		_ = f.world.Call(ctx, nil, "function (value) { typing.choose(value) }", in.Text)
		return nil
	}}
	q.Origin = f.origin()
	s.v.update(func() { s.askLocked(q) })
}
