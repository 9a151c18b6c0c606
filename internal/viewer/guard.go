package viewer

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

const (
	maxEntries   = 1024
	maxDocuments = 1024
	// locateTries allows for a page that navigates while its focus is looked for.
	locateTries   = 4
	reloadTimeout = time.Minute
)

// guard keeps what a person types during one handoff from the agent.
type guard struct {
	// documents are those that have typing.js.
	documents map[string]watched
	entries   []entry
	// kept are the documents that the person chose not to reload.
	kept []string
	// clearing is set once the handoff's end has begun to clear up.
	clearing bool
	// unasked counts the questions that were declined without being shown.
	unasked int
}

// watched is a document in which the person may have typed.
type watched struct {
	secret.IsolatedWorld
	tab, origin string
}

// entry is one value that a field for a secret has held.
type entry struct {
	Document string      `json:"document"`
	Number   int         `json:"number"`
	Value    string      `json:"value"`
	At       secret.Time `json:"at"`
}

func (g *guard) addLocked(id string, d watched) {
	for old := range g.documents {
		if len(g.documents) < maxDocuments {
			break
		}
		if !g.typedInLocked(old) { // It is watched again if it gets the focus.
			delete(g.documents, old)
		}
	}
	g.documents[id] = d
}

func (g *guard) typedInLocked(document string) bool {
	return slices.ContainsFunc(g.entries, func(e entry) bool { return e.Document == document })
}

func (g *guard) recordLocked(event *struct {
	Payload string `json:"payload"`
}) {
	var e entry
	if json.Unmarshal([]byte(event.Payload), &e) != nil {
		return
	}
	g.entries = slices.DeleteFunc(g.entries, func(held entry) bool { return held.Document == e.Document && held.Number == e.Number })
	g.entries = append(g.entries[max(len(g.entries)-maxEntries+1, 0):], e)
}

// admitText returns where text would go, if it may go there.
func (s *stage) admitText(ctx context.Context, t *tab) (f focus, err error) {
	for range locateTries {
		if f, err = s.locate(ctx, t); !cdp.IsRefusal(err) && !errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	if err == nil {
		s.v.update(func() {
			if s.holdLocked(t, f) {
				err = errHeld
			}
		})
	}
	return f, err
}

// holdLocked asks the person, and reports true, if the agent's script could record what they type. It asks about every
// field of a scripted page, since script can make any of them look like a password's.
func (s *stage) holdLocked(t *tab, f focus) bool {
	scripted := slices.DeleteFunc(slices.Clone(f.origins), func(origin string) bool { return !s.v.options.Secrets.Scripted(origin) })
	if len(scripted) == 0 || !f.Secret && slices.Contains(s.guard.kept, f.document) {
		return false
	}
	s.askLocked(&question{
		Question: Question{Kind: "hold", Origin: scripted[0], Secret: f.Secret}, target: t.ID, session: t.session,
		accept: func(_ context.Context, in Input) error {
			switch {
			case in.Text == "reload":
				return s.loadAfresh(scripted)
			case f.Secret:
				return errors.New("a password or a code needs a reload first")
			}
			s.v.update(func() { s.guard.kept = append(s.guard.kept, f.document) })
			return nil
		},
		// The prompt that this stands before, if any, must not be answered either.
		decline: func() { t.session.Post("Page.handleJavaScriptDialog", params{"accept": false}) },
	})
	return true
}

// loadAfresh does not end with the person's socket, which would leave tabs blank.
func (s *stage) loadAfresh(origins []string) error {
	ctx, cancel := context.WithTimeout(s.v.life, reloadTimeout)
	defer cancel()
	s.v.update(func() {
		s.leaving = true
		s.declineLocked(func(*question) bool { return true })
	})
	defer s.v.update(func() { s.leaving = false })
	if err := secret.Reload(ctx, s, origins); err != nil {
		return err
	}
	s.v.options.Secrets.NoteReload(origins)
	if err := s.v.options.Secrets.Save(); err != nil {
		s.v.options.Log.Warn("this profile's next browser will ask for a reload again", "error", err)
	}
	return nil
}

// enterSecrets moves what was typed to the ledger, and returns the tabs that it went into.
func (s *stage) enterSecrets() (tabs []string) {
	s.v.mu.Lock()
	defer s.v.mu.Unlock()
	for _, e := range s.guard.entries {
		d := s.guard.documents[e.Document]
		s.v.options.Secrets.Enter(d.origin, e.Value, e.At)
		tabs = append(tabs, d.tab)
	}
	s.guard.entries = nil
	return tabs
}
