package action

import (
	"maps"
	"regexp"
	"slices"
)

// Permissions limit what a caller may do. The zero value limits nothing. docs/permissions.md has the rules.
type Permissions struct {
	// Browsers are those that it may use or list: sandbox, host, host:PROFILE, node, node:NAME or node:NAME/PROFILE.
	// The first is its default.
	Browsers []string `json:"browsers,omitzero" key:"browsers"`
	// Sites are those that its tabs may open: HOST or *.HOST, with or without :PORT.
	Sites []string `json:"sites,omitzero" key:"sites"`
	// Writes applies to the sites that SiteWrites does not name.
	Writes     WriteRule            `json:"writes,omitempty" key:"writes"`
	SiteWrites map[string]WriteRule `json:"siteWrites,omitempty" key:"siteWrites"`
	// Reads are the POST requests and WebSockets that change nothing, each as SITE/PATH, where * stands for any text.
	Reads []string `json:"reads,omitempty" key:"reads"`
	// Script covers running script, and setting cookies, storage, headers or mocks. Nil allows it unless writes are limited.
	Script   *bool `json:"script,omitempty" key:"script"`
	Upload   *bool `json:"upload,omitempty" key:"upload"`
	Download *bool `json:"download,omitempty" key:"download"`

	// Within are further permissions that hold as well. [Caller.Narrow] sets it.
	Within *Permissions `json:"within,omitempty"`
	// Setting is the key under which the settings have these. It is empty for a caller's own.
	Setting string `json:"setting,omitempty"`
}

// WriteRule says what becomes of a request that could change something.
type WriteRule string

// The rules for writes. The empty one allows them.
const (
	AllowWrites WriteRule = "allow"
	AskWrites   WriteRule = "ask"
	DenyWrites  WriteRule = "deny"
)

// Narrow returns the caller with p on top of the permissions that it has. It may then do only what all of them allow.
func (c Caller) Narrow(p Permissions) Caller {
	if p.Within != nil {
		c = c.Narrow(*p.Within)
	}
	if p.Browsers != nil || p.Sites != nil || p.Writes != "" || len(p.SiteWrites)+len(p.Reads) > 0 || p.Script != nil || p.Upload != nil || p.Download != nil {
		p.Within, c.Permissions = c.Permissions, &p
	}
	return c
}

const (
	maxPermissionLayers  = 8
	maxPermissionEntries = 200
	maxPermissionBytes   = 512

	sitePattern = `((\*\.)?[\w-]+(\.[\w-]+)*|\[[0-9a-fA-F:.]+\])(:\d{1,5})?`
	siteForm    = "a host such as example.com, *.example.com or localhost:3000, with no scheme or path, and in ASCII"
)

var (
	validBrowser = regexp.MustCompile(`^(sandbox|host(:[\w.-]+)?|node(:[\w.-]+(/[\w.-]+)?)?)$`)
	validSite    = regexp.MustCompile(`^` + sitePattern + `$`)
	validRead    = regexp.MustCompile(`^` + sitePattern + `/[^\s?#]*$`)
)

// Check refuses permissions that are malformed. Its message begins with the field's name.
func (p *Permissions) Check() error {
	for layers := 1; p != nil; p, layers = p.Within, layers+1 {
		if layers > maxPermissionLayers {
			return Errorf(InvalidRequest, "within: permissions may be narrowed at most %d times", maxPermissionLayers)
		}
		if err := p.checkOwn(); err != nil {
			return err
		}
	}
	return nil
}

func (p *Permissions) checkOwn() error {
	for _, list := range []struct {
		field   string
		entries []string
		valid   *regexp.Regexp
		form    string
	}{
		{"browsers", p.Browsers, validBrowser, "sandbox, host, host:PROFILE, node, node:NAME or node:NAME/PROFILE"},
		{"sites", p.Sites, validSite, siteForm},
		{"siteWrites", slices.Sorted(maps.Keys(p.SiteWrites)), validSite, siteForm},
		{"reads", p.Reads, validRead, "a host and a path with no query, such as example.com/api/search or example.com/api/list/*"},
	} {
		if len(list.entries) > maxPermissionEntries {
			return Errorf(InvalidRequest, "%s: may have at most %d entries", list.field, maxPermissionEntries)
		}
		for _, entry := range list.entries {
			if len(entry) > maxPermissionBytes || !list.valid.MatchString(entry) {
				return Errorf(InvalidRequest, "%s: %.100q must be %s", list.field, entry, list.form)
			}
		}
	}
	for field, list := range map[string][]string{"browsers": p.Browsers, "sites": p.Sites} {
		if list != nil && len(list) == 0 {
			return Errorf(InvalidRequest, "%s: is empty; name at least one, or leave it out to allow all", field)
		}
	}
	rules := []WriteRule{AllowWrites, AskWrites, DenyWrites}
	if p.Writes != "" && !slices.Contains(rules, p.Writes) {
		return Errorf(InvalidRequest, "writes: is %.40q; it must be allow, ask or deny", p.Writes)
	}
	for site, rule := range p.SiteWrites {
		if !slices.Contains(rules, rule) {
			return Errorf(InvalidRequest, "siteWrites: %s has %.40q; it must be allow, ask or deny", site, rule)
		}
	}
	return nil
}
