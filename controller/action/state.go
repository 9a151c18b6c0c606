package action

import (
	"maps"
	"slices"
)

var stateSpecs = []*Spec{
	declare[Cookies](Spec{Name: "cookies", Help: "List the cookies", HTTP: "GET /cookies", CLI: "cookies", readOnly: true}),
	declare[SetCookie](Spec{Name: "setCookie", Tampers: true, Help: "Set a cookie", HTTP: "POST /cookies/set"}),
	declare[SetCookies](Spec{Name: "setCookies", Tampers: true, Help: "Set several cookies", HTTP: "POST /cookies/set-many"}),
	declare[ClearCookies](Spec{Name: "clearCookies", Tampers: true, Help: "Remove every cookie", HTTP: "POST /cookies/clear", CLI: "cookies clear"}),
	declare[Storage](Spec{Name: "storage", Help: "Read local or session storage", HTTP: "GET /storage/{kind}", readOnly: true}),
	declare[SetStorage](Spec{Name: "setStorage", Tampers: true, Help: "Set a key of local or session storage", HTTP: "POST /storage/{kind}/set"}),
	declare[ClearStorage](Spec{Name: "clearStorage", Tampers: true, Help: "Empty local or session storage", HTTP: "POST /storage/{kind}/clear"}),
	declare[Emulate](Spec{Name: "emulate", Help: "Emulate a device, colour scheme, time zone or locale", Tool: "emulate", HTTP: "POST /emulate", CLI: "emulate", Example: "--color-scheme dark"}),
	declare[SetOffline](Spec{Name: "setOffline", Help: "Cut or restore the tab's network", HTTP: "POST /set/offline", CLI: "set offline <offline>", Example: "on"}),
	declare[SetHeaders](Spec{Name: "setHeaders", Tampers: true, Help: "Send extra headers with the tab's requests to one origin", HTTP: "POST /set/headers", CLI: "set headers <headers>", Example: `'{"X-Debug":"1"}'`}),
	declare[SetCredentials](Spec{Name: "setCredentials", Help: "Answer one origin's HTTP authentication", HTTP: "POST /set/credentials", CLI: "set credentials [username] [password]", Example: "--clear"}),
	declare[SetGeolocation](Spec{Name: "setGeolocation", Help: "Set the position that pages are told", HTTP: "POST /set/geolocation", CLI: "set geo [latitude] [longitude]", Example: "48.86 2.35"}),
	declare[SetMedia](Spec{Name: "setMedia", Help: "Set the preferred colour scheme", HTTP: "POST /set/media", CLI: "set media <colorScheme>", Example: "dark"}),
	declare[SetTimezone](Spec{Name: "setTimezone", Help: "Set the time zone", HTTP: "POST /set/timezone", CLI: "set timezone <timezoneId>", Example: "Asia/Tokyo"}),
	declare[SetLocale](Spec{Name: "setLocale", Help: "Set the locale", HTTP: "POST /set/locale", CLI: "set locale <locale>", Example: "fr-FR"}),
	declare[SetDevice](Spec{Name: "setDevice", Help: "Emulate a device", HTTP: "POST /set/device", CLI: "set device <name>", Example: "'iPhone 14'"}),
	declare[GrantPermissions](Spec{Name: "grantPermissions", Help: "Grant permissions to an origin", HTTP: "POST /permissions/grant"}),
}

// Cookie is a cookie. To set one, give URL, or Domain and Path.
type Cookie struct {
	Name     string  `json:"name" is:"required" max:"4096"`
	Value    string  `json:"value" is:"given" max:"4096"`
	URL      string  `json:"url,omitempty"`
	Domain   string  `json:"domain,omitempty"`
	Path     string  `json:"path,omitempty"`
	Expires  float64 `json:"expires,omitempty" help:"Unix seconds; -1 for a session cookie"`
	HTTPOnly bool    `json:"httpOnly"`
	Secure   bool    `json:"secure"`
	SameSite string  `json:"sameSite,omitempty" enum:"Strict,Lax,None"`
	// SameSiteUnset marks a cookie that is Lax only by default. A browser sends such a one with more requests, so a copy must keep that.
	SameSiteUnset bool `json:"sameSiteUnset,omitempty"`
	// PartitionKey and CrossSiteAncestor are those of a partitioned cookie.
	PartitionKey      string `json:"partitionKey,omitempty" max:"8192" help:"The top-level site of a partitioned cookie"`
	CrossSiteAncestor bool   `json:"crossSiteAncestor,omitempty"`
	// Withheld marks, in a list, an HttpOnly cookie whose value the caller may not read.
	Withheld bool `json:"withheld,omitempty"`
}

// Cookies lists the cookies of the tab's profile. Only the operator gets the values of HttpOnly ones.
type Cookies struct{ Returns[*CookiesReply] }

// SetCookie sets one cookie.
type SetCookie struct {
	Returns[*PageReply]
	Cookie Cookie `json:"cookie" is:"required" help:"The cookie"`
}

// SetCookies sets several.
type SetCookies struct {
	Returns[*SetCookiesReply]
	Cookies []Cookie `json:"cookies" is:"required" max:"5000" help:"The cookies"`
}

// ClearCookies removes all of the profile's cookies.
type ClearCookies struct{ Returns[*PageReply] }

// Storage reads the storage of the tab's origin.
type Storage struct {
	Returns[*StorageReply]
	Kind string `json:"kind" is:"required" enum:"local,session" help:"Which storage"`
	Key  string `json:"key,omitempty" help:"Read only this key"`
}

// SetStorage writes one key.
type SetStorage struct {
	Returns[*PageReply]
	Kind  string `json:"kind" is:"required" enum:"local,session" help:"Which storage"`
	Key   string `json:"key" is:"required" help:"The key"`
	Value string `json:"value" is:"given" help:"The value"`
}

// ClearStorage empties the storage of the tab's origin.
type ClearStorage struct {
	Returns[*PageReply]
	Kind string `json:"kind" is:"required" enum:"local,session" help:"Which storage"`
}

// Emulate applies each field that is set.
type Emulate struct {
	Returns[*PageReply]
	Device      string `json:"device,omitempty" max:"128" help:"Such as iPhone 14"`
	ColorScheme string `json:"colorScheme,omitempty" enum:"dark,light,no-preference,none" help:"Preferred colour scheme"`
	TimezoneID  string `json:"timezoneId,omitempty" max:"128" help:"Such as Asia/Tokyo"`
	Locale      string `json:"locale,omitempty" max:"128" help:"Such as fr-FR"`
}

// SetOffline emulates the loss of the network.
type SetOffline struct {
	Returns[*PageReply]
	Offline bool `json:"offline" is:"given" help:"Whether the tab is offline"`
}

// SetHeaders replaces the tab's extra request headers: those for Origin if it is given, and otherwise all.
type SetHeaders struct {
	Returns[*PageReply]
	Headers map[string]string `json:"headers" is:"given" max:"100" help:"Names and values"`
	Origin  string            `json:"origin,omitempty" max:"8192" help:"Origin that gets them. Default: the tab's, or else the next that it is navigated to"`
}

// SetCredentials replaces or clears the tab's answers to HTTP authentication, as [SetHeaders] does its headers.
type SetCredentials struct {
	Returns[*PageReply]
	Username string `json:"username,omitempty" max:"4096" help:"User name"`
	Password string `json:"password,omitempty" max:"4096" help:"Password"`
	Origin   string `json:"origin,omitempty" max:"8192" help:"Origin that gets them. Default: the tab's, or else the next that it is navigated to"`
	Clear    bool   `json:"clear,omitempty" help:"Forget the credentials"`
}

// SetGeolocation sets or clears the emulated position.
type SetGeolocation struct {
	Returns[*PageReply]
	Latitude  *float64 `json:"latitude,omitempty" min:"-90" max:"90" help:"Degrees north"`
	Longitude *float64 `json:"longitude,omitempty" min:"-180" max:"180" help:"Degrees east"`
	Accuracy  float64  `json:"accuracy,omitempty" min:"0" help:"Metres"`
	Origin    string   `json:"origin,omitempty" max:"8192" help:"Origin that may read it. Default: the tab's"`
	Clear     bool     `json:"clear,omitempty" help:"Stop emulating"`
}

// SetMedia sets prefers-color-scheme.
type SetMedia struct {
	Returns[*PageReply]
	ColorScheme string `json:"colorScheme" is:"required" enum:"dark,light,no-preference,none" help:"Preferred colour scheme"`
}

// SetTimezone sets the tab's time zone.
type SetTimezone struct {
	Returns[*PageReply]
	TimezoneID string `json:"timezoneId" is:"required" max:"128" help:"Such as Asia/Tokyo"`
}

// SetLocale sets the tab's locale.
type SetLocale struct {
	Returns[*PageReply]
	Locale string `json:"locale" is:"required" max:"128" help:"Such as fr-FR"`
}

// SetDevice emulates a device's screen, touch and user agent.
type SetDevice struct {
	Returns[*PageReply]
	Name string `json:"name" is:"required" max:"128" help:"Such as iPhone 14"`
}

// GrantPermissions grants browser permissions.
type GrantPermissions struct {
	Returns[*PermissionsReply]
	Origin              string   `json:"origin" is:"required" max:"8192" help:"Such as https://example.com"`
	Permissions         []string `json:"permissions" is:"required" max:"100" help:"Permissions that must be granted"`
	OptionalPermissions []string `json:"optionalPermissions,omitempty" max:"100" help:"Permissions to grant if the browser has them"`
}

func (e Emulate) check() error {
	if e == (Emulate{}) {
		return Errorf(InvalidRequest, "give at least one of device, colorScheme, timezoneId and locale")
	}
	return nil
}

// CookiesReply lists cookies.
type CookiesReply struct {
	PageReply
	Cookies []Cookie `json:"cookies"`
}

func (r *CookiesReply) describe(p *prose) { quoteEach(p, "cookie(s)", r.Cookies) }

// SetCookiesReply counts the cookies that the browser accepted.
type SetCookiesReply struct {
	PageReply
	Added int `json:"added"`
}

func (r *SetCookiesReply) describe(p *prose) { p.say("Set %d cookie(s).", r.Added) }

// StorageReply holds keys and values.
type StorageReply struct {
	PageReply
	Values map[string]string `json:"values"`
}

func (r *StorageReply) describe(p *prose) {
	p.say("%d key(s)", len(r.Values))
	for _, key := range slices.Sorted(maps.Keys(r.Values)) {
		p.quote("%q: %q", key, r.Values[key])
	}
}

// PermissionsReply says what was granted.
type PermissionsReply struct {
	Origin                 string   `json:"origin"`
	GrantedPermissions     []string `json:"grantedPermissions"`
	UnsupportedPermissions []string `json:"unsupportedPermissions"`
	GrantMethod            string   `json:"grantMethod"`
}

func (r *PermissionsReply) describe(p *prose) { p.fields(r) }
