package dom

import (
	"context"
	"errors"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// SecretFrame is one document that may be given a secret, or show one.
type SecretFrame struct {
	Session *cdp.Session
	FrameID string
	Origin  string
	// Offered is set once the caller has been told of a login that fits it.
	Offered bool

	doc *document
}

type concealArguments struct {
	Pattern string `json:"pattern"`
	Hidden  string `json:"hidden"`
	Origin  string `json:"origin"`
	Sealed  bool   `json:"sealed"`
}

// Conceal takes secrets out of a document, so that no picture, part or copy of it has them, and reports whether it had
// one. A field that has one is emptied if the document is sealed, and otherwise shows dots.
func (p *Page) Conceal(ctx context.Context, c *SecretFrame, mask *secret.Mask, sealed bool) (found bool, err error) {
	if c.doc == nil {
		c.doc, err = p.open(ctx, c.Session, c.FrameID)
	}
	answer := &concealAnswer{}
	if err == nil {
		err = c.doc.read(ctx, answer, "conceal", concealArguments{mask.Pattern(), secret.Hidden, c.Origin, sealed})
	}
	if errors.Is(err, errDocumentGone) {
		c.doc = nil
		return false, nil
	}
	return answer.Found, err
}

type concealAnswer struct {
	closedRootCount
	// Found is left out of an answer when false, so it holds for all the calls of one read.
	Found bool `json:"found"`
}
