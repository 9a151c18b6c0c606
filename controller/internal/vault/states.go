package vault

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/bom"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	// MaxStateBytes bounds the JSON of a state, which must fit in a call to a node.
	MaxStateBytes = 6 << 20
	maxCookies    = 5000
	maxOrigins    = 100
)

// State is cookies and storage. Its JSON is that of Playwright's storageState.
type State struct {
	Cookies []Cookie  `json:"cookies"`
	Origins []Storage `json:"origins"`
}

// Cookie is one of a state.
type Cookie struct {
	Name     string  `json:"name"`
	Value    string  `json:"value"`
	Domain   string  `json:"domain"`
	Path     string  `json:"path"`
	Expires  float64 `json:"expires"`
	HTTPOnly bool    `json:"httpOnly"`
	Secure   bool    `json:"secure"`
	// SameSite is empty if the site gave none. Playwright writes Lax for that.
	SameSite     string `json:"sameSite,omitempty"`
	PartitionKey string `json:"partitionKey,omitempty"`
	// CrossSiteAncestor is true where a partitioned cookie does not say.
	CrossSiteAncestor *bool `json:"_crHasCrossSiteAncestor,omitempty"`
}

// Storage is what one origin keeps. Only the script that reads and writes a database knows its form.
type Storage struct {
	Origin       string            `json:"origin"`
	LocalStorage []Item            `json:"localStorage"`
	IndexedDB    []json.RawMessage `json:"indexedDB,omitempty"`
}

// Item is a key of localStorage.
type Item struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// stateFile is a stored format: see testdata.
type stateFile struct {
	Version int `json:"version"`
	State
}

func (v *Vault) statePath(name string) string { return filepath.Join(v.dir, "states", name+".json") }

// Summary counts a state's contents, and lists its hosts.
func (s *State) Summary(name string) *action.StateReply {
	reply := &action.StateReply{Name: name, CookieCount: len(s.Cookies)}
	for _, c := range s.Cookies {
		reply.Sites = append(reply.Sites, strings.TrimPrefix(c.Domain, "."))
	}
	for _, o := range s.Origins {
		if site, _, err := ParseSite(o.Origin); err == nil {
			reply.Sites = append(reply.Sites, site.Hostname())
		}
		reply.KeyCount, reply.DatabaseCount = reply.KeyCount+len(o.LocalStorage), reply.DatabaseCount+len(o.IndexedDB)
	}
	slices.Sort(reply.Sites)
	reply.Sites = slices.Compact(reply.Sites)
	return reply
}

// ErrStateTooLarge refuses a state that is past a limit.
func ErrStateTooLarge() error {
	return action.Errorf(action.TooLarge, "a state holds at most %d MiB, %d cookies and the storage of %d origins; choose fewer sites", MaxStateBytes>>20, maxCookies, maxOrigins)
}

// normalize checks a state from a file or a node, and writes its origins as a browser does.
func (s *State) normalize() error {
	if len(s.Cookies)+len(s.Origins) == 0 {
		return action.Errorf(action.InvalidRequest, "there are no cookies and no storage to keep, so nothing was saved; sign in to the site first")
	}
	if len(s.Cookies) > maxCookies || len(s.Origins) > maxOrigins {
		return ErrStateTooLarge()
	}
	for i, c := range s.Cookies {
		_, _, err := ParseSite(strings.TrimPrefix(c.Domain, "."))
		if err != nil || strings.ContainsAny(c.Domain, "/?#") || !slices.Contains([]string{"", "Strict", "Lax", "None"}, c.SameSite) {
			return action.Errorf(action.InvalidRequest, "cookies[%d] needs a domain, and a sameSite of Strict, Lax or None; nothing was saved", i)
		}
	}
	for i, o := range s.Origins {
		_, origin, err := ParseSite(o.Origin)
		if err != nil {
			return action.Errorf(action.InvalidRequest, "origins[%d].origin must be an http or https origin; nothing was saved", i)
		}
		s.Origins[i].Origin, s.Origins[i].LocalStorage = origin, append([]Item{}, o.LocalStorage...)
	}
	s.Cookies, s.Origins = append([]Cookie{}, s.Cookies...), append([]Storage{}, s.Origins...)
	return nil
}

// CheckState refuses the name and the grants that SaveState would.
func CheckState(name string, allow []string) error {
	_, err := parseGrants(allow)
	return cmp.Or(checkName(name), err)
}

// SaveState stores a state, or replaces the one of that name.
func (v *Vault) SaveState(ctx context.Context, name string, allow []string, state *State, notes Notes) (*action.StateReply, error) {
	grants, err := parseGrants(allow)
	if err = cmp.Or(checkName(name), err, state.normalize()); err != nil {
		return nil, err
	}
	data, err := json.Marshal(stateFile{formatVersion, *state})
	if err != nil {
		return nil, err
	} else if len(data) > MaxStateBytes {
		return nil, ErrStateTooLarge()
	}
	summary := state.Summary(name)
	return summary, v.update(ctx, func(x index) error {
		e, err := x.put(action.StoredState, name, entry{Sites: summary.Sites, Allow: grants})
		if err != nil {
			return err
		}
		noteIfUnshared(e, action.StoredState, name, notes)
		return stored.Write(v.statePath(name), data)
	})
}

// State reads a state that a user may load.
func (v *Vault) State(user User, name string) (*State, error) {
	x, err := v.read()
	if err == nil {
		_, err = x.find(user, action.StoredState, name)
	}
	if err != nil {
		return nil, err
	}
	var file stateFile
	if stored.ReadJSON(v.statePath(name), formatVersion, &file) != nil || file.Version == 0 {
		return nil, action.Errorf(action.Failed, "%s is missing, damaged or of a later release; save the state again", v.statePath(name))
	}
	return &file.State, nil
}

// Import stores Playwright's storageState file.
func (v *Vault) Import(ctx context.Context, name string, allow []string, file io.Reader, notes Notes) (*action.StateReply, error) {
	// Playwright indents its file.
	const maxFileBytes = 4 * MaxStateBytes
	data, err := io.ReadAll(io.LimitReader(bom.Decode(file), maxFileBytes+1))
	if err != nil {
		return nil, err
	} else if len(data) > maxFileBytes {
		return nil, ErrStateTooLarge()
	}
	var state State
	if json.Unmarshal(data, &state) != nil {
		// The reason could quote the file.
		return nil, action.Errorf(action.InvalidRequest, `that is not Playwright's storageState, which is JSON of the form {"cookies": [...], "origins": [...]}; nothing was saved`)
	}
	return v.SaveState(ctx, name, allow, &state, notes)
}

// Export returns a state as Playwright's storageState file.
func (v *Vault) Export(name string) ([]byte, error) {
	state, err := v.State(operator, name)
	if err != nil {
		return nil, err
	}
	for i := range state.Cookies {
		state.Cookies[i].SameSite = cmp.Or(state.Cookies[i].SameSite, "Lax")
	}
	return json.MarshalIndent(state, "", "  ")
}
