package audit

import (
	"context"
	"encoding/json"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// Facts is what only the browser knows of a call. It crosses a node link beside the reply.
type Facts struct {
	Tab string `json:"tab,omitempty"`
	// Controls are the elements that its input went to, as in: button "Save".
	Controls []string `json:"controls,omitempty"`
	// Writes are the tab's since its last line.
	Writes            []action.Write `json:"writes,omitempty"`
	BackgroundRefused int            `json:"backgroundRefused,omitempty"`
	// Steps are those of a batch's steps, which have lines of their own.
	Steps []Facts `json:"steps,omitempty"`
}

// maxFactsBytes is well over what a browser of ours reports for a batch.
const maxFactsBytes = 256 << 10

// Bounded drops facts that are too large, so that a node cannot push other lines out of the log.
func (f Facts) Bounded() Facts {
	if encoded, _ := json.Marshal(f); len(encoded) > maxFactsBytes { // It is plain data.
		return Facts{}
	}
	return f
}

type factsKey struct{}

// WithFacts has a call's browser fill facts in.
func WithFacts(ctx context.Context, facts *Facts) context.Context {
	return context.WithValue(ctx, factsKey{}, facts)
}

// FactsOf returns nil if nobody wants them.
func FactsOf(ctx context.Context) *Facts {
	facts, _ := ctx.Value(factsKey{}).(*Facts)
	return facts
}
