package browser

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// Secrets is a browser's [secret.Ledger], wherever that is kept.
type Secrets interface {
	// Record is asked once for each connection, so whoever enters a secret from elsewhere must end the connection first.
	Record(ctx context.Context) (secret.Record, error)
	// NoteScript must succeed before a caller's script runs in an origin.
	NoteScript(ctx context.Context, origin string) error
	// Scripted returns those of the origins that a caller's script may be in.
	Scripted(ctx context.Context, origins []string) ([]string, error)
	// Apply must succeed before a stored login's secret goes into a page.
	Apply(ctx context.Context, change secret.Change) (secret.Record, error)
	// Lift ends a seal.
	Lift(ctx context.Context, origin string, sealedAt secret.Time) error
}

// connectionSecrets is what one connection knows of the ledger. Browser.mu guards it.
type connectionSecrets struct {
	conn   *cdp.Conn
	record secret.Record
	mask   *secret.Mask
	// noted are the origins that the ledger was lately told have script.
	noted []string
}

// loadSecrets must succeed before anything is read through a connection.
func (b *Browser) loadSecrets(ctx context.Context, conn *cdp.Conn) error {
	if !b.options.TakesSecrets || read(b, func() bool { return b.secrets.conn == conn }) {
		return nil
	}
	record, err := b.options.Secrets.Record(ctx)
	if err != nil {
		return err
	}
	mask := secret.NewMask(record.Values)
	b.locked(func() {
		if b.conn == conn && b.secrets.conn != conn {
			b.secrets = connectionSecrets{conn: conn, record: record, mask: mask}
			// Pages made these between the connection's start and the record's arrival.
			for _, t := range b.tabs.byID {
				for _, q := range t.logs.requests {
					q.URL = mask.Text(q.URL)
				}
			}
		}
	})
	return conn.Err()
}

// documentAge says of which origin a document is, and when it was asked for by the browser's clock. Zero is long ago.
type documentAge struct {
	origin  string
	askedAt secret.Time
}

func (a *attachment) documentAgeLocked() documentAge {
	return documentAge{secret.OriginOf(a.tab.url), a.document.askedAt}
}

// couldHoldSecretLocked reports whether a document was open while a secret went into its origin, or into one that it
// talks to. It may then keep the secret in a form that no mask finds.
func (b *Browser) couldHoldSecretLocked(page documentAge, talksTo ...string) bool {
	record := b.secrets.record
	return slices.ContainsFunc(append(talksTo, page.origin), func(origin string) bool {
		return slices.Contains(record.Origins, origin) && page.askedAt <= max(record.ReleasedAt, record.Seals[origin])
	})
}

// mask is nil while the browser has been given no secret.
func (b *Browser) mask() *secret.Mask {
	return read(b, func() *secret.Mask { return b.secrets.mask })
}

// masked is the last step of every action: it hides the secrets in all that the caller is told.
func (b *Browser) masked(reply action.Reply, err error) (action.Reply, error) {
	mask := b.mask()
	if mask == nil {
		return reply, err
	}
	if err != nil {
		failure := action.AsError(err)
		failure.Message, failure.PageText = mask.Text(failure.Message), mask.Text(failure.PageText)
		return nil, failure
	}
	plain, err := json.Marshal(reply)
	if err != nil {
		return nil, action.AsError(err)
	}
	hidden := mask.JSON(plain)
	if slices.Equal(hidden, plain) {
		return reply, nil
	}
	reply = reflect.New(reflect.TypeOf(reply).Elem()).Interface().(action.Reply)
	if err := json.Unmarshal(hidden, reply); err != nil {
		return nil, action.AsError(err)
	}
	return reply, nil
}

// conceal takes secrets out of the tab's documents before they are read or used. Masking the reply is not enough: it
// does not see a picture, a text that was cut short, or what a selector, a wait or a copy finds.
func (r Page) conceal(ctx context.Context) error {
	held := read(r.browser, func() connectionSecrets { return r.browser.secrets })
	if held.mask == nil || !r.mode.needsRenderer {
		return nil
	}
	for _, frame := range r.secretFrames(func(origin string) bool { return slices.Contains(held.record.Origins, origin) }) {
		_, sealed := held.record.Seals[frame.Origin]
		found, err := r.Content().Conceal(ctx, frame, held.mask, sealed)
		if err != nil {
			return err
		}
		if found {
			r.Call.Note("The page repeated a password or a code, so that was hidden.")
		}
	}
	return nil
}

// secretFrames lists the tab's documents of some origins, its own first. They are for the run that has the tab's turn.
func (r Page) secretFrames(of func(origin string) bool) (frames []*dom.SecretFrame) {
	r.browser.mu.Lock()
	defer r.browser.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(r.attachment.frames)) {
		f := r.attachment.frames[id]
		if f.own == nil || !of(f.own.origin) {
			continue
		}
		if f.own.frame == nil {
			f.own.frame = &dom.SecretFrame{Session: f.own.session, FrameID: string(id), Origin: f.own.origin}
		}
		if f == r.attachment.main {
			frames = slices.Insert(frames, 0, f.own.frame)
		} else {
			frames = append(frames, f.own.frame)
		}
	}
	return frames
}
