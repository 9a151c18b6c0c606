package admin

import (
	"errors"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/crlset"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

// Routes of version 1, as patterns for an http.ServeMux.
const (
	RouteStatus   = "GET /v1/status"
	RouteReady    = "GET /v1/ready"
	RouteWatch    = "GET /v1/watch"
	RouteClaim    = "POST /v1/claim"
	RouteTouch    = "POST /v1/touch"
	RouteRetire   = "POST /v1/retire"
	RoutePolicy   = "PUT /v1/policy"
	RouteRefusals = "GET /v1/refusals"
	RouteUpload   = "POST /v1/uploads"
	RouteDownload = "GET /v1/downloads"
	RouteDiscard  = "DELETE /v1/downloads"
	RouteTicket   = "POST /v1/tickets"
	RouteHandoff  = "POST /v1/handoff"
	RouteShow     = "POST /v1/show"
	RouteRecord   = "GET /v1/record"
	RouteChange   = "PATCH /v1/record"
)

// HashTrailer carries the SHA-256 of a download, in hex, after its last byte.
const HashTrailer = "Content-Sha256"

// Limits of the API.
const (
	// MaxFileSize bounds one upload or download.
	MaxFileSize = 2 << 30
	// MaxMessageSize bounds a JSON request or answer.
	MaxMessageSize = 1 << 20
	// MaxReasonLength bounds a handoff's reason, in characters.
	MaxReasonLength = 1000
	// DefaultHandoffTimeout is how long a person keeps control with no input.
	DefaultHandoffTimeout = 10 * time.Minute
)

// Status is the state of a sandbox.
type Status struct {
	// BootID is new at each start of the container. A new one means that the
	// tabs, the claim and the policy are gone.
	BootID string `json:"bootId"`
	// Revision grows with each change that Watch reports: to Ready, Claim,
	// Retired, PolicyID, Handoff, Viewers, Linked, RecordRevision, or LastRefusal by a denial.
	Revision  uint64    `json:"revision"`
	Version   string    `json:"version"`
	StartedAt time.Time `json:"startedAt"`
	// Ready means that Chromium has answered on CDP.
	Ready bool `json:"ready"`
	// Browser is Chromium's name and version, once it is ready.
	Browser         string `json:"browser,omitempty"`
	Headless        bool   `json:"headless"`
	ChromiumSandbox bool   `json:"chromiumSandbox"`
	Persistent      bool   `json:"persistent"`
	// NetworkConfined means that Chromium can reach nothing but the egress proxy.
	NetworkConfined bool `json:"networkConfined"`
	// DownloadDir is the directory to give to Browser.setDownloadBehavior.
	DownloadDir string `json:"downloadDir"`
	// MemoryBytes is the container's use without its inactive file cache, or
	// zero where the runtime does not show it.
	MemoryBytes int64 `json:"memoryBytes"`
	// CRLSet is the browser's list of revoked certificates, and zero while it has none.
	CRLSet crlset.Edition `json:"crlset,omitzero"`

	// Claim is nil until the sandbox is claimed.
	Claim *Claim `json:"claim,omitempty"`
	// LastUse is the latest of the start, the claim, a Touch, a ticket and a
	// viewer's leaving.
	LastUse time.Time `json:"lastUse"`
	// Idle is the time since LastUse by the sandbox's own clock, and zero
	// while somebody watches or has control.
	Idle    time.Duration `json:"idleNs"`
	Retired bool          `json:"retired"`

	// PolicyID is that of the policy in force, and empty while all is denied.
	PolicyID string `json:"policyId,omitempty"`
	// LastRefusal is the Seq of the egress proxy's latest refusal.
	LastRefusal uint64 `json:"lastRefusal"`
	// RefusedSource is the last address that the relay's source range refused.
	RefusedSource string `json:"refusedSource,omitempty"`

	// RecordRevision counts the changes to the record of tabs.
	RecordRevision uint64 `json:"recordRevision"`

	// Viewers counts the screens that are connected.
	Viewers int `json:"viewers"`
	// Linked is set once a link has been given out, so that someone may come to watch.
	Linked bool `json:"linked,omitempty"`
	// Handoff is the current or latest one, and nil if there has been none.
	Handoff *Handoff `json:"handoff,omitempty"`
}

// Claim gives a sandbox to one session, for good.
type Claim struct {
	Key string `json:"key"`
	// Annotations are the controller's own; the entrypoint only keeps them.
	Annotations map[string]string `json:"annotations,omitempty"`
	// HandoffTimeout is for a watcher who takes over unasked. Zero means
	// DefaultHandoffTimeout.
	HandoffTimeout time.Duration `json:"handoffTimeoutNs,omitempty"`
	// At is set by the entrypoint.
	At time.Time `json:"at,omitzero"`
}

// RetireRequest states what must still hold for a sandbox to be retired.
type RetireRequest struct {
	// LastUse is the value from the Status on which the decision was made.
	LastUse time.Time `json:"lastUse"`
}

// Policy is where pages may go.
type Policy struct {
	// ID is any non-empty text by which the controller knows this policy again.
	ID    string          `json:"id"`
	Rules netpolicy.Rules `json:"rules"`
	// Upstream is the URL of a proxy to go through, with its credentials.
	Upstream string `json:"upstream,omitempty"`
	// ProtectedPorts are the controller's. The sandbox protects its own anyway.
	ProtectedPorts []int `json:"protectedPorts,omitempty"`
	// Sender and Sequence order the policies of one controller. A sandbox that was paused can get one that was given up
	// on after a newer one.
	Sender   string `json:"sender,omitempty"`
	Sequence uint64 `json:"sequence,omitempty"`
}

// File is a file that crossed the container's edge.
type File struct {
	// Path is where Chromium finds an upload.
	Path   string `json:"path,omitempty"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Ticket lets one browser open the viewer.
type Ticket struct {
	Secret    string    `json:"secret"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Link returns the address to give to a person. base is the public URL, with no
// final slash, at which its viewer is served. The secret is in the fragment,
// which no preview fetch, proxy log or Referer header carries.
func (t Ticket) Link(base string) string { return base + "/#" + t.Secret }

// Show names the tab that the agent drives, for those who watch.
type Show struct {
	TargetID string `json:"targetId"`
}

// HandoffRequest gives control to a person.
type HandoffRequest struct {
	// Reason is shown above the screen, as text.
	Reason string `json:"reason"`
	// Timeout is how long the person may give no input. Zero means the claim's.
	Timeout time.Duration `json:"timeoutNs,omitempty"`
	// OnlyReason is for a handoff that is under way. If that has ended meanwhile, no other begins.
	OnlyReason bool `json:"onlyReason,omitempty"`
}

// Handoff is a time during which a person has control. Meanwhile the relay has
// no connection and answers 423, and files do not cross.
type Handoff struct {
	Reason string `json:"reason,omitempty"`
	// Unasked means that a watcher took over.
	Unasked   bool      `json:"unasked,omitempty"`
	StartedAt time.Time `json:"startedAt"`
	// ExpiresAt moves on with each input of the person's.
	ExpiresAt time.Time `json:"expiresAt"`
	// Touched means that a person has given input.
	Touched bool `json:"touched,omitempty"`
	// Outcome is empty while the person has control.
	Outcome Outcome `json:"outcome,omitempty"`
	// URL and TargetID name the tab that was in front at the end.
	URL      string `json:"url,omitempty"`
	TargetID string `json:"targetId,omitempty"`
	// Sealed means that the person typed a password or a code.
	Sealed bool `json:"sealed,omitempty"`
}

// Active reports whether a person has control. A nil handoff is not active.
func (h *Handoff) Active() bool { return h != nil && h.Outcome == "" }

// Outcome is how a handoff ended.
type Outcome string

// The outcomes.
const (
	OutcomeReturned Outcome = "returned"
	OutcomeTimedOut Outcome = "timed-out"
)

// Code is the stable name of a failure.
type Code string

// The codes.
const (
	CodeUnauthorized Code = "unauthorized"
	CodeInvalid      Code = "invalid"
	CodeNotFound     Code = "not-found"
	// CodeRetired: the sandbox is about to be removed, so start another.
	CodeRetired Code = "retired"
	// CodeInUse: Retire found that the sandbox has been used again.
	CodeInUse Code = "in-use"
	// CodeHandoff: a person has control.
	CodeHandoff Code = "handoff"
	// CodeNoScreen: the sandbox's viewer is off.
	CodeNoScreen Code = "no-screen"
	CodeTooLarge Code = "too-large"
	CodeDiskFull Code = "disk-full"
	CodeBusy     Code = "busy"
	CodeInternal Code = "internal"
)

// Error is a refusal by the entrypoint. Any other error from a Client is the
// connection's.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// CodeOf returns the code of an *Error in err's chain, or "".
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}
