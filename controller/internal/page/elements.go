package page

import (
	"context"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

type (
	refNumbers struct{}
	content    struct{}
)

func errNoElements() error {
	return action.Errorf(action.Unsupported, "this build cannot read a page's elements")
}

func (r *run) addSnapshot(context.Context, *action.NavigateReply) error { return errNoElements() }

func (r *run) resolve(context.Context, string) (element, error) { return element{}, errNoElements() }

func (r *run) contentConditions(p action.Wait) []condition {
	if p.Text+p.TextGone+p.Selector == "" {
		return nil
	}
	return []condition{{look: func(context.Context) (bool, error) { return false, errNoElements() }}}
}
