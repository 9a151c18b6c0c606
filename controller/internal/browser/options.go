package browser

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// Capabilities is what a target's browser is able to do. The zero value is someone else's browser on another machine.
type Capabilities struct {
	// Launched means that we started it: any of its tabs may be taken or closed, connecting disturbs nobody, and its
	// downloads go to Files.DownloadDir.
	Launched bool
	// Proxied means that it is behind our egress proxy, and needs Refusals. Any other needs Guard.
	Proxied bool
	// SharesFiles means that files can be moved to and from its machine, by Files.
	SharesFiles bool
	// TakesSecrets means that passwords are entered in it that the agent must not learn. It needs Secrets.
	TakesSecrets bool
	// HoldsWrites means that a process which lives as long as it does runs package gate. It needs Gate and Approvals.
	HoldsWrites bool
	// OpensNoApplications means that it drops a link for another application, where others ask a person.
	OpensNoApplications bool
}

// savesDownloads reports whether downloads go to a directory of ours, and not where the browser's owner has them go.
func (c Capabilities) savesDownloads() bool { return c.Launched && c.SharesFiles }

// Options is how a target describes its browser. Handlers, Dial and Settings are required.
type Options struct {
	Handlers Handlers
	Capabilities

	// Dial connects to the browser, at first use and again after the connection is lost. One dial runs at a time,
	// and it outlives a caller who gives up. An *action.Error passes to the caller as it is.
	Dial func(ctx context.Context) (*cdp.Conn, error)
	// DialTimeout bounds one dial. Zero means 30 seconds.
	DialTimeout time.Duration

	// Store keeps the record of tabs. With none, the record ends with the Browser.
	Store    Store
	Settings *target.Settings
	// Place says which allowances are open in this browser. Nil leaves those that are every caller's.
	Place func() target.Place

	// RemoteDownloadDir is where a browser that shares no files is told to save downloads. Empty leaves that to it.
	RemoteDownloadDir string

	Files     Files
	Secrets   Secrets
	Gate      *admin.Client
	Approvals *approvals.Queue

	// Refusals lists the recent refusals of the egress proxy that the browser is behind.
	Refusals func(ctx context.Context) ([]netpolicy.Refusal, error)
	// Guard is enforced through CDP on the tabs that an agent drives. The target keeps its policy current.
	Guard *netpolicy.Guard
	// Explain writes the message of a refusal for the agent. Nil means Refusal.Message.
	Explain func(netpolicy.Refusal) string

	// FollowAgent brings each tab to the front as it is driven, so that a viewer shows what the agent does.
	FollowAgent bool

	// Log may be nil.
	Log *slog.Logger
}

// Files reaches the file system of the browser's machine.
type Files interface {
	// Stage puts a file where the browser can read it, and returns its path there, or that of its folder.
	// The file must last until Unstage, because a page reads it only when it is sent.
	Stage(ctx context.Context, copied staging.Copy, content io.Reader) (path string, err error)
	// Unstage removes all that was staged for a holder.
	Unstage(ctx context.Context, holder staging.Holder) error
	// Inventory lists what is staged, and the downloads that have not been discarded.
	Inventory(ctx context.Context) (staging.Inventory, error)
	// DownloadDir is where the browser is to save downloads, each named by its id.
	DownloadDir() string
	// Collect opens a finished download. elsewhere is the path that the browser reported, if it is not named by its id.
	Collect(ctx context.Context, id, elsewhere string) (io.ReadCloser, error)
	// Discard removes a download that was collected, or that never will be.
	Discard(ctx context.Context, id string) error
}
