package action

import (
	"slices"
	"strings"
	"time"
)

// signingIn leaves time for several pages, and for the next one-time code.
var signingIn = TimeoutBounds{DefaultMs: 50_000, MaxMs: 120_000}

var loginSpecs = []*Spec{
	declare[Logins](Spec{Name: "logins", Help: "List the stored logins and saved states that the caller may use", Tool: "logins", HTTP: "GET /logins", CLI: "login list", Scope: ScopeStore, readOnly: true}),
	declare[Login](Spec{Name: "login", Help: "Sign in on the tab's page with a stored login", Tool: "login", HTTP: "POST /login", CLI: "login <name>", Example: "gitea", Timeout: signingIn}),
	declare[AddLogin](Spec{Name: "addLogin", Help: "Store a login, or replace the one of that name", HTTP: "POST /logins", CLI: "login add <name>", Example: "gitea --url https://git.example.com/user/login --allow agent:main", Scope: ScopeStore, Timeout: waiting, OperatorOnly: true}),
	declare[UnlockLogin](Spec{Name: "unlockLogin", Help: "Let a login that has failed repeatedly be tried again", HTTP: "POST /logins/{name}/unlock", CLI: "login unlock <name>", Example: "gitea", Scope: ScopeStore, OperatorOnly: true}),
	declare[SaveState](Spec{Name: "saveState", Help: "Save the cookies and storage of some sites, for the operator only", HTTP: "POST /states", CLI: "state save <name>", Example: "gitea --url https://git.example.com --allow agent:main", Timeout: waiting, readOnly: true}),
	declare[LoadState](Spec{Name: "loadState", Help: "Give the browser the cookies and storage of a saved state", Tool: "loadState", HTTP: "POST /states/{name}/load", CLI: "state load <name>", Example: "gitea", Timeout: waiting}),
	declare[AllowStored](Spec{Name: "allowStored", Help: "Say who may use a login or a state", HTTP: "POST /stored/{kind}/{name}/allow", Scope: ScopeStore, OperatorOnly: true}),
	declare[RemoveStored](Spec{Name: "removeStored", Help: "Remove a login or a state", HTTP: "DELETE /stored/{kind}/{name}", Scope: ScopeStore, Timeout: waiting, OperatorOnly: true}),
}

// The kinds of thing that are stored for agents to use.
const (
	StoredLogin = "login"
	StoredState = "state"
)

// Logins lists logins and states. It shows no secret.
type Logins struct{ Returns[*LoginsReply] }

// Login does a whole sign-in. It finds each field that is not given.
type Login struct {
	Returns[*LoginReply]
	Name        string `json:"name" is:"required" max:"63" help:"Name from logins"`
	UsernameRef string `json:"usernameRef,omitempty" is:"ref" help:"The user name's field"`
	PasswordRef string `json:"passwordRef,omitempty" is:"ref" help:"The password's field"`
	CodeRef     string `json:"codeRef,omitempty" is:"ref" help:"The code's field"`
	SubmitRef   string `json:"submitRef,omitempty" is:"ref" help:"The form's button"`
}

// AddLogin stores a login. Each of its three values is given, or is a reference that is read at each use: "env:NAME",
// "file:PATH" or "cmd:PROGRAM ARGUMENTS".
type AddLogin struct {
	Returns[*LoginsReply]
	Name         string   `json:"name" is:"required" max:"63" help:"Lower-case letters, digits, dots, hyphens and underscores"`
	URLs         []string `json:"urls" flag:"url" is:"required" max:"16" help:"The sign-in page, and then each other origin that may be given the password"`
	Allow        []string `json:"allow,omitempty" max:"256" help:"Who may use it besides the operator: agent:NAME or token:ID"`
	AllowHTTP    bool     `json:"allowHttp,omitempty" help:"Accept an http origin that is not loopback"`
	Username     string   `json:"username,omitempty" flag:"-" max:"512" help:"User name"`
	Password     string   `json:"password,omitempty" flag:"-" max:"512" help:"Password"`
	TOTP         string   `json:"totp,omitempty" flag:"-" max:"1024" help:"TOTP secret in base32, or an otpauth:// address"`
	UsernameFrom string   `json:"usernameFrom,omitempty" max:"4096" help:"Read the user name at each use: env:NAME, file:PATH or cmd:COMMAND"`
	PasswordFrom string   `json:"passwordFrom,omitempty" max:"4096" help:"The same for the password"`
	TOTPFrom     string   `json:"totpFrom,omitempty" max:"4096" help:"The same for the TOTP secret"`
	Store        string   `json:"store,omitempty" enum:"keyring,file" help:"Where secrets are kept. Default: the keyring if there is one"`
}

// UnlockLogin forgets a login's failures.
type UnlockLogin struct {
	Returns[*LoginsReply]
	Name string `json:"name" is:"required" max:"63" help:"The login's name"`
}

// SaveState stores what a browser holds of some sites, or replaces the state of that name.
type SaveState struct {
	Returns[*StateReply]
	Name  string   `json:"name" is:"required" max:"63" help:"Lower-case letters, digits, dots, hyphens and underscores"`
	URLs  []string `json:"urls,omitempty" flag:"url" max:"16" help:"The sites. Default: the tab's"`
	Allow []string `json:"allow,omitempty" max:"256" help:"Who may load it besides the operator: agent:NAME or token:ID"`
}

// LoadState sets a state's cookies, and replaces the storage of its origins.
type LoadState struct {
	Returns[*StateReply]
	Name string `json:"name" is:"required" max:"63" help:"Name from logins"`
}

// AllowStored adds to those who may use a login or a state, or takes from them.
type AllowStored struct {
	Returns[*LoginsReply]
	Kind   string   `json:"kind" is:"required" enum:"login,state" help:"What it is"`
	Name   string   `json:"name" is:"required" max:"63" help:"Its name"`
	Who    []string `json:"who" is:"required" max:"256" help:"Each is agent:NAME or token:ID"`
	Revoke bool     `json:"revoke,omitempty" help:"Take the right away"`
}

// RemoveStored deletes a login or a state. Browsers that have used it stay signed in.
type RemoveStored struct {
	Returns[*RemovedReply]
	Kind string `json:"kind" is:"required" enum:"login,state" help:"What it is"`
	Name string `json:"name" is:"required" max:"63" help:"Its name"`
}

// StoredInfo describes a login or a state. Only the operator is given Allow and Source.
type StoredInfo struct {
	Name string `json:"name"`
	// URL is a login's sign-in page.
	URL   string   `json:"url,omitempty"`
	Sites []string `json:"sites"`
	TOTP  bool     `json:"totp,omitempty"`
	// Locked means that a login has failed too often, and is not tried until [UnlockLogin].
	Locked  bool      `json:"locked,omitempty"`
	SavedAt time.Time `json:"savedAt"`
	Allow   []string  `json:"allow,omitempty"`
	// Source is where a login's password is: keyring, file, or the kind of its reference.
	Source string `json:"source,omitempty"`
}

// LoginsReply lists logins and states.
type LoginsReply struct {
	Logins []StoredInfo `json:"logins"`
	States []StoredInfo `json:"states"`
}

func (r *LoginsReply) describe(p *prose) {
	if len(r.Logins)+len(r.States) == 0 {
		p.say("There is no stored login or saved state for you. The operator adds one with: sandbox-browser login add NAME --url URL --allow agent:NAME")
	}
	for _, login := range r.Logins {
		p.say("login %s: %s", login.Name, inline(login, "name", "savedAt"))
	}
	for _, state := range r.States {
		p.say("state %s: %s", state.Name, inline(state, "name"))
	}
}

// LoginReply says that the site took what was entered, and asks for no more.
type LoginReply struct {
	PageReply
	// Entered lists "username", "password" and "code", in the order in which they went in.
	Entered []string `json:"entered"`
	Title   string   `json:"title"`
	// Message is an alert that the page shows.
	Message string `json:"message,omitempty"`
}

func (r *LoginReply) describe(p *prose) {
	if !r.BlockedByDialog {
		known := slices.DeleteFunc([]string{"username", "password", "code"}, func(field string) bool { return !slices.Contains(r.Entered, field) })
		p.say("Entered and submitted: %s. The site asks for no more, and the tab is at:", strings.Join(known, ", "))
		r.locate(p)
		p.quote("%s", r.Title)
		p.quote("%s", r.Message)
	}
	r.describeRest(p)
}

// StateReply counts what was saved or loaded.
type StateReply struct {
	Name        string   `json:"name"`
	Sites       []string `json:"sites"`
	CookieCount int      `json:"cookieCount"`
	KeyCount    int      `json:"keyCount"`
	// DatabaseCount counts those of IndexedDB.
	DatabaseCount int `json:"databaseCount"`
}

func (r *StateReply) describe(p *prose) {
	p.say("The state has %d cookie(s), %d key(s) of localStorage and %d IndexedDB database(s), for:", r.CookieCount, r.KeyCount, r.DatabaseCount)
	p.quote("%s", strings.Join(r.Sites, ", ")) // A page chooses its cookies' domains.
}
