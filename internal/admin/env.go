// Package admin is the API between a controller and the entrypoint of a
// sandbox: the container's environment, the messages, and a client.
//
// The entrypoint holds everything about a sandbox that changes, so any replica
// of the controller can serve it and there is no second database.
package admin

// Variables of OpenClaw's container contract.
const (
	EnvCDPPort              = "OPENCLAW_BROWSER_CDP_PORT"
	EnvVNCPort              = "OPENCLAW_BROWSER_VNC_PORT"
	EnvNoVNCPort            = "OPENCLAW_BROWSER_NOVNC_PORT"
	EnvStartTimeout         = "OPENCLAW_BROWSER_AUTO_START_TIMEOUT_MS"
	EnvCDPToken             = "OPENCLAW_BROWSER_CDP_AUTH_TOKEN"
	EnvCDPSourceRange       = "OPENCLAW_BROWSER_CDP_SOURCE_RANGE"
	EnvHeadless             = "OPENCLAW_BROWSER_HEADLESS"
	EnvEnableNoVNC          = "OPENCLAW_BROWSER_ENABLE_NOVNC"
	EnvNoVNCPassword        = "OPENCLAW_BROWSER_NOVNC_PASSWORD"
	EnvNoSandbox            = "OPENCLAW_BROWSER_NO_SANDBOX"
	EnvDisableGraphics      = "OPENCLAW_BROWSER_DISABLE_GRAPHICS_FLAGS"
	EnvDisableExtensions    = "OPENCLAW_BROWSER_DISABLE_EXTENSIONS"
	EnvRendererProcessLimit = "OPENCLAW_BROWSER_RENDERER_PROCESS_LIMIT"
)

// Variables of our own.
const (
	// EnvToken turns the admin API on, and with it the egress proxy, which
	// denies everything until SetPolicy. It has MinTokenLength characters or more.
	EnvToken = "SANDBOX_BROWSER_ADMIN_TOKEN"
	// EnvPort is DefaultPort when empty.
	EnvPort = "SANDBOX_BROWSER_ADMIN_PORT"
	// EnvConfineNetwork gives Chromium a network in which the egress proxy is all
	// that it can reach. With EnvToken it is on by default, unless EnvNoSandbox is.
	EnvConfineNetwork = "SANDBOX_BROWSER_CONFINE_NETWORK"
	// EnvProfileDir names a mounted volume on which the profile lasts.
	EnvProfileDir = "SANDBOX_BROWSER_PROFILE_DIR"
	// EnvScratchDir names where a profile that does not last is kept, in place of /tmp.
	EnvScratchDir = "SANDBOX_BROWSER_SCRATCH_DIR"
	// EnvFilesDir names where uploads and downloads are kept, in place of /tmp.
	EnvFilesDir = "SANDBOX_BROWSER_FILES_DIR"
	// EnvUnclaimedTimeout, in milliseconds, makes a sandbox exit with status 0
	// when nobody has claimed it and Touch has not been called for that long.
	EnvUnclaimedTimeout = "SANDBOX_BROWSER_UNCLAIMED_TIMEOUT_MS"
)

const (
	// DefaultPort serves the admin API and the viewer.
	DefaultPort = 9230
	// MinTokenLength is the shortest admin token.
	MinTokenLength = 16
	// HealthPath answers 200 with no token once the browser is ready, else 503.
	HealthPath = "/healthz"
	// ViewerPath is where the viewer is served. Tickets guard it, not the token.
	ViewerPath = "/viewer/"
)

// Words that the entrypoint logs before it exits with status 1, for the
// failures that a controller explains in terms of its own settings.
const (
	LogNoSandbox    = "Chromium's own sandbox cannot start"
	LogNotConfined  = "Chromium's network cannot be confined"
	LogProfileInUse = "another sandbox has this profile open"
)
