package browser

import (
	"context"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/tokenid"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
)

// viewerTimeout bounds one small request to a viewer.
const viewerTimeout = 15 * time.Second

// ErrNoPublicURL refuses a link that nobody could open.
func ErrNoPublicURL() error {
	return action.Errorf(action.Unsupported, "no listener serves viewers. Use `sandbox-browser serve`, or serve the controller's PublicHandler and set service.public.baseUrl to its address")
}

// HandoffTimeout is how long a person may give no input. The sandbox's setting holds for every target.
func HandoffTimeout(call *target.Call) time.Duration {
	return time.Duration(call.Settings.SandboxFor(call.Caller.Agent).Browser.HandoffTimeoutMs) * time.Millisecond
}

// ViewerClient answers view and handoff for a browser whose viewer is behind the admin API.
type ViewerClient struct {
	Browser *Browser
	Admin   *admin.Client
	// PublicURL and Name make its links.
	PublicURL string
	Name      viewer.Name
	// Observe is given each status that the client learns, and must pass it to [Browser.NoteViewer].
	Observe func(admin.Status)
	// AwaitHandBack returns when the Browser has been told that no person has control, or with nil when ctx ends.
	AwaitHandBack func(context.Context) error
}

// Link returns a new link for a caller.
func (v ViewerClient) Link(ctx context.Context, client string) (*action.ViewReply, error) {
	ctx, cancel := context.WithTimeout(ctx, viewerTimeout)
	defer cancel()
	v.Name.Sponsor = tokenid.FromClient(client)
	ticket, err := v.Admin.SponsoredTicket(ctx, v.Name.Sponsor)
	if err != nil {
		return nil, err
	}
	return &action.ViewReply{Link: ticket.Link(v.PublicURL + v.Name.Path()), ExpiresAt: ticket.ExpiresAt}, nil
}

// Do answers either action.
func (v ViewerClient) Do(ctx context.Context, call *target.Call) (action.Reply, error) {
	if _, err := v.ask(ctx, v.Admin.Status); err != nil {
		return nil, err
	}
	if params, isHandoff := call.Request.Params.(action.Handoff); isHandoff {
		return v.handoff(ctx, call, params)
	}
	v.Browser.showCurrentTab(ctx, call)
	return v.link(ctx, call)
}

func (v ViewerClient) link(ctx context.Context, call *target.Call) (*action.ViewReply, error) {
	view, err := v.Link(ctx, call.OwnClient())
	if err == nil {
		_, err = v.ask(ctx, v.Admin.Status) // It now says that someone may watch.
	}
	return view, err
}

func (v ViewerClient) ask(ctx context.Context, route func(context.Context) (admin.Status, error)) (admin.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, viewerTimeout)
	defer cancel()
	status, err := route(ctx)
	if err == nil {
		v.Observe(status)
	}
	return status, err
}

func (v ViewerClient) latestHandoff() *admin.Handoff {
	return read(v.Browser, func() *admin.Handoff { return v.Browser.viewing.status.Handoff })
}

func (v ViewerClient) handoff(ctx context.Context, call *target.Call, params action.Handoff) (action.Reply, error) {
	b := v.Browser
	// A model often repeats its reason when it waits, and the person may have finished by then.
	onlyWaits := params.Wait && (params.Reason == "" || read(b, func() bool { return b.viewing.unreportedReturn }))
	begins := !onlyWaits && !v.latestHandoff().Active()
	if !onlyWaits {
		if begins {
			b.showCurrentTab(ctx, call)
			b.dismissDialogs(ctx, call)
		}
		status, err := v.ask(ctx, func(ctx context.Context) (admin.Status, error) {
			return v.Admin.Handoff(ctx, admin.HandoffRequest{Reason: params.Reason, Timeout: HandoffTimeout(call), OnlyReason: !begins})
		})
		if err != nil {
			return nil, err
		}
		if params.Wait && begins && status.Viewers == 0 {
			call.Note("Nobody is watching yet, so this did not wait. Pass the link on first.")
			params.Wait = false
		}
	}
	if params.Wait {
		waiting, cancel := context.WithTimeout(ctx, call.Request.Timeout())
		defer cancel()
		if err := v.AwaitHandBack(waiting); err != nil {
			return nil, err
		}
	}
	return v.describeControl(ctx, call, begins)
}

func (v ViewerClient) describeControl(ctx context.Context, call *target.Call, began bool) (action.Reply, error) {
	handoff := v.latestHandoff()
	if handoff.Active() {
		view, err := v.link(ctx, call)
		if err != nil {
			return nil, err
		}
		return &action.HandoffReply{Control: action.ControlPerson, Link: view.Link, ExpiresAt: view.ExpiresAt, Began: began}, nil
	}
	reply := &action.HandoffReply{Control: action.ControlAgent}
	if handoff != nil {
		if handoff.Sealed {
			call.Note("The person typed a password or a code. If they did not submit it, its field is empty again.")
		}
		reply.TimedOut = handoff.Outcome == admin.OutcomeTimedOut
		if !v.Browser.hides(call, handoff.TargetID) {
			reply.URL, reply.TargetID = handoff.URL, handoff.TargetID
		}
	}
	v.Browser.takeReturn()
	return reply, nil
}
