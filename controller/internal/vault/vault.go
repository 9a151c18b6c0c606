// Package vault keeps the logins and the saved states that agents use and never see.
//
// An index lists them, with who may use each, and holds no secret. What a call needs of them reaches its browser in a
// [Parcel], which is no part of its request or its reply.
package vault

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/tokenid"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	formatVersion = 1
	maxOfAKind    = 256
	maxAllowed    = 256
	// lockPoll paces the wait for a file's lock, which has no event.
	lockPoll = 10 * time.Millisecond
)

// Vault is safe for concurrent use, by several processes too.
type Vault struct {
	dir string

	mu sync.Mutex
	// cached is the index as it was in the file that cachedFrom describes. Nobody changes it.
	cached     index
	cachedFrom os.FileInfo
}

// New does no I/O.
func New(dataDir string) *Vault { return &Vault{dir: filepath.Join(dataDir, "logins")} }

// index is a stored format: see testdata.
type index struct {
	Version int              `json:"version"`
	Logins  map[string]entry `json:"logins"`
	States  map[string]entry `json:"states"`
}

// entry is a login or a state. A state has only the first three fields.
type entry struct {
	Sites   []string  `json:"sites"`
	Allow   []string  `json:"allow,omitempty"`
	SavedAt time.Time `json:"savedAt"`

	URL string `json:"url,omitempty"`
	// Kept holds the values that were given, and From has the references to the others.
	Kept keptValues `json:"kept,omitzero"`
	From values     `json:"from,omitzero"`
	TOTP bool       `json:"totp,omitempty"`
	// Failures counts the tries since the site last took the login.
	Failures int `json:"failures,omitempty"`
	// CodeUsedUntil is when the last code that was entered expires. A site takes each only once.
	CodeUsedUntil time.Time `json:"codeUsedUntil,omitzero"`
}

func (x index) of(kind string) map[string]entry {
	if kind == action.StoredState {
		return x.States
	}
	return x.Logins
}

func (v *Vault) indexPath() string { return filepath.Join(v.dir, "index.json") }

func (v *Vault) read() (index, error) {
	var x index
	err := stored.ReadJSON(v.indexPath(), formatVersion, &x)
	x.Version = formatVersion
	if x.Logins == nil {
		x.Logins = map[string]entry{}
	}
	if x.States == nil {
		x.States = map[string]entry{}
	}
	return x, err
}

// readCached is for the path of an ordinary action.
func (v *Vault) readCached() index {
	info, err := os.Stat(v.indexPath())
	if err != nil {
		return index{}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if was := v.cachedFrom; was == nil || !os.SameFile(was, info) || !was.ModTime().Equal(info.ModTime()) || was.Size() != info.Size() {
		v.cached, _ = v.read() // The actions on logins report a damaged index.
		v.cachedFrom = info
	}
	return v.cached
}

func (v *Vault) lock(ctx context.Context, name string) (unlock func(), err error) {
	lock := flock.New(filepath.Join(v.dir, name+".lock"))
	if err = stored.MakeDir(v.dir); err == nil {
		_, err = lock.TryLockContext(ctx, lockPoll)
	}
	if err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("locking the stored logins: %w", err)
	}
	return func() { _ = lock.Close() }, nil
}

// update writes nothing if change fails.
func (v *Vault) update(ctx context.Context, change func(index) error) error {
	unlock, err := v.lock(ctx, "index")
	if err != nil {
		return err
	}
	defer unlock()
	x, err := v.read()
	if err == nil {
		err = change(x)
	}
	if err != nil {
		return err
	}
	return stored.WriteJSON(v.indexPath(), x)
}

// edit changes one entry, and describes it.
func (v *Vault) edit(ctx context.Context, kind, name string, change func(*entry) error) (reply *action.LoginsReply, err error) {
	err = v.update(ctx, func(x index) error {
		e, err := x.find(operator, kind, name)
		if err == nil {
			err = change(&e)
		}
		if err == nil {
			x.of(kind)[name], reply = e, replyOf(kind, name, e)
		}
		return err
	})
	return reply, err
}

// put adds an entry. One that replaces another is also allowed to those who had that, unless it names its own.
func (x index) put(kind, name string, e entry) (entry, error) {
	all := x.of(kind)
	old, replaces := all[name]
	if !replaces && len(all) >= maxOfAKind {
		return e, action.Errorf(action.Exhausted, "%d %ss are stored already; remove one with `sandbox-browser %[2]s rm NAME`", maxOfAKind, kind)
	}
	if len(e.Allow) == 0 {
		e.Allow = old.Allow
	}
	e.SavedAt = time.Now().UTC().Truncate(time.Second)
	all[name] = e
	return e, nil
}

// User is a caller, as far as logins go.
type User struct {
	// Operator is false for a model, whoever's credential it has.
	Operator     bool
	Agent, Token string
}

var operator = User{Operator: true}

// UserOf needs a caller that has been completed.
func UserOf(caller action.Caller, request action.Request) User {
	return User{Operator: caller.Operator && !request.ForModel, Agent: caller.Agent, Token: tokenid.FromClient(caller.Client)}
}

// grant is what would allow the user something. A token that names no agent has the main one, so that one's rights
// are not a token's.
func (u User) grant() string {
	if u.Token != "" && u.Agent == action.MainSession {
		return "token:" + u.Token
	}
	return "agent:" + u.Agent
}

func (u User) mayUse(e entry) bool {
	return u.Operator || slices.Contains(e.Allow, u.grant()) || u.Token != "" && slices.Contains(e.Allow, "token:"+u.Token)
}

// find does not tell a user of what it may not use.
func (x index) find(user User, kind, name string) (entry, error) {
	switch e, exists := x.of(kind)[name]; {
	case exists && user.mayUse(e):
		return e, nil
	case user.Operator:
		return entry{}, action.Errorf(action.NotFound, "there is no %s %.63q; `sandbox-browser %[1]s list` shows them", kind, name)
	}
	return entry{}, action.Errorf(action.Forbidden, "you have been allowed no %s %.63q; the logins action lists those that you may use. The operator allows one with: sandbox-browser %[1]s allow NAME %[3]s", kind, name, user.grant())
}

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

func checkName(name string) error {
	// `login NAME` would run the command of that name.
	if !validName.MatchString(name) || slices.Contains([]string{"add", "allow", "deny", "list", "rm", "unlock"}, name) {
		return action.Errorf(action.InvalidRequest, "name must be at most 63 lower-case letters, digits, dots, hyphens and underscores, and not a command such as list")
	}
	if !filepath.IsLocal(name) {
		return action.Errorf(action.InvalidRequest, "Windows keeps the name %q for a device; choose another", name)
	}
	return nil
}

func parseGrants(given []string) (grants []string, err error) {
	for _, grant := range given {
		grant = strings.ToLower(grant)
		if kind, name, _ := strings.Cut(grant, ":"); (kind != "agent" || name == "" || len(name) > 256) && (kind != "token" || !tokenid.Valid(name)) {
			// It is not quoted: it may be a token itself.
			return nil, action.Errorf(action.InvalidRequest, "write each of those who may use it as agent:NAME or token:ID, with an id from `sandbox-browser token list`")
		}
		grants = append(grants, grant)
	}
	slices.Sort(grants)
	return slices.Compact(grants), nil
}

// List describes what a user may use.
func (v *Vault) List(user User) (*action.LoginsReply, error) {
	x, err := v.read()
	if err != nil {
		return nil, err
	}
	list := func(all map[string]entry) []action.StoredInfo {
		infos := []action.StoredInfo{}
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if user.mayUse(all[name]) {
				infos = append(infos, all[name].info(name, user))
			}
		}
		return infos
	}
	return &action.LoginsReply{Logins: list(x.Logins), States: list(x.States)}, nil
}

func (e entry) info(name string, user User) action.StoredInfo {
	info := action.StoredInfo{Name: name, URL: e.URL, Sites: e.Sites, TOTP: e.TOTP, Locked: e.Failures >= maxFailures, SavedAt: e.SavedAt}
	if user.Operator {
		info.Allow, info.Source = e.Allow, e.Kept.Store
		if kind, _, isReference := strings.Cut(e.From.Password, ":"); isReference {
			info.Source = "reference (" + kind + ")"
		}
	}
	return info
}

func replyOf(kind, name string, e entry) *action.LoginsReply {
	one, none := []action.StoredInfo{e.info(name, operator)}, []action.StoredInfo{}
	if kind == action.StoredState {
		return &action.LoginsReply{Logins: none, States: one}
	}
	return &action.LoginsReply{Logins: one, States: none}
}

// Allow changes who may use a login or a state.
func (v *Vault) Allow(ctx context.Context, p action.AllowStored) (*action.LoginsReply, error) {
	grants, err := parseGrants(p.Who)
	if err != nil {
		return nil, err
	}
	return v.edit(ctx, p.Kind, p.Name, func(e *entry) error {
		for _, grant := range grants {
			if p.Revoke && !slices.Contains(e.Allow, grant) {
				return action.Errorf(action.NotFound, "%s is not among those who may use %s, which are: %s", grant, p.Name, strings.Join(append(e.Allow, "the operator"), ", "))
			}
		}
		e.Allow = slices.DeleteFunc(e.Allow, func(grant string) bool { return slices.Contains(grants, grant) })
		if !p.Revoke {
			e.Allow = append(e.Allow, grants...)
		}
		if len(e.Allow) > maxAllowed {
			return action.Errorf(action.Exhausted, "at most %d agents and tokens may use one %s; deny some first", maxAllowed, p.Kind)
		}
		return nil
	})
}

// Notes takes remarks for the caller.
type Notes interface {
	Note(format string, args ...any)
}

// Remove ends the use of a login or a state, even if its keyring is locked.
func (v *Vault) Remove(ctx context.Context, p action.RemoveStored, notes Notes) error {
	var removed entry
	err := v.update(ctx, func(x index) (err error) {
		if removed, err = x.find(operator, p.Kind, p.Name); err != nil {
			return err
		}
		delete(x.of(p.Kind), p.Name)
		if p.Kind == action.StoredState {
			return removeFile(v.statePath(p.Name))
		}
		return nil
	})
	if err == nil {
		v.discard(ctx, removed.Kept, notes)
	}
	return err
}
