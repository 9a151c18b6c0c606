// Package target is the seam between the controller and the places where a browser runs.
package target

import (
	"context"
	"log/slog"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/revocation"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// Target is the host, the sandboxes or the nodes. It is safe for concurrent use.
type Target interface {
	// Do runs a call that has been validated, authorised and routed. The context's deadline is only a backstop: a
	// target bounds the start of its browser itself, and then gives the action Request.Timeout.
	Do(ctx context.Context, call *Call) (action.Reply, error)

	// Close lets go of the browsers and ends every goroutine. The browsers keep running, to be adopted.
	Close() error
}

// Env is what the controller gives each target. No field is nil.
type Env struct {
	Log      *slog.Logger
	Settings *Settings
	// Ports are ours, and no page may reach them. Each target adds those that it opens.
	Ports *netpolicy.Ports
	// Revocation has the list of revoked certificates for the browsers that we launch.
	Revocation *revocation.Updater
	// Approvals puts held writes to a person.
	Approvals *approvals.Queue
	// PublicURL returns the base URL of the listener for viewers and nodes, with no final slash, or "" if there is none.
	PublicURL func() string
	// Refused records a connection that the policy denied. owner names a sandbox's scope, and is empty on the host.
	Refused func(route action.Route, owner string, refusal netpolicy.Refusal)
	// Started records how long a browser took to become ready.
	Started func(target action.Target, took time.Duration)
}
