package controller

import (
	"context"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// Prompt returns a few lines for an agent's system prompt: its default target, whether it may use the host, and a
// link to watch its sandbox if that is running. It starts no browser.
func (c *Controller) Prompt(ctx context.Context, caller action.Caller) (string, error) {
	_, rights, err := c.rightsNow(caller)
	if err != nil {
		return "", err
	}
	var lines []string
	switch {
	case rights.hasSandbox:
		lines = append(lines, "Your browser runs in a sandbox (target=sandbox).")
	case rights.mayLeaveSandbox:
		lines = append(lines, "Your browser runs on the host (target=host).")
	default:
		lines = append(lines, "You have no browser.")
	}
	if rights.mayLeaveSandbox {
		lines = append(lines, "Host browser control is allowed.")
	} else {
		lines = append(lines, "Host browser control is not allowed, on nodes either.")
	}
	if rights.hasSandbox {
		link, err := c.sandboxes.Link(ctx, rights.caller)
		if err != nil {
			return "", action.AsError(err)
		}
		if link != "" {
			lines = append(lines, "A person can watch it at "+link+" (works once, for 60 seconds).")
		}
		lines = append(lines, "The view action gives a new link to watch it. For a login or a captcha, use handoff.")
	}
	return strings.Join(lines, "\n"), nil
}
