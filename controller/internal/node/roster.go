package node

import (
	"crypto/rand"
	"errors"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	rosterVersion  = 1
	inviteLifetime = 10 * time.Minute
	// maxNodes bounds nodes and open invitations together.
	maxNodes = 10_000
)

var (
	validName        = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)
	errUnknownSecret = errors.New("unknown secret")
)

// rosterFile is the stored form. Its maps are by name.
type rosterFile struct {
	Version int                   `json:"version"`
	Nodes   map[string]member     `json:"nodes"`
	Invites map[string]invitation `json:"invites"`
}

type member struct {
	CredentialSHA256 string    `json:"credentialSha256"`
	JoinedAt         time.Time `json:"joinedAt"`
}

type invitation struct {
	SecretSHA256 string    `json:"secretSha256"`
	ExpiresAt    time.Time `json:"expiresAt"`
}

// roster records who may join and who has. A change counts only once it is on disk.
type roster struct {
	path string

	mu   sync.RWMutex
	file rosterFile
}

func loadRoster(path string) (*roster, error) {
	r := &roster{path: path}
	return r, stored.ReadJSON(path, rosterVersion, &r.file)
}

func (r *roster) change(edit func(*rosterFile) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := rosterFile{Version: rosterVersion, Nodes: map[string]member{}, Invites: map[string]invitation{}}
	maps.Copy(next.Nodes, r.file.Nodes)
	maps.Copy(next.Invites, r.file.Invites)
	maps.DeleteFunc(next.Invites, func(_ string, i invitation) bool { return time.Now().After(i.ExpiresAt) })
	if err := edit(&next); err != nil {
		return err
	}
	if err := stored.WriteJSON(r.path, next); err != nil {
		return err
	}
	r.file = next
	return nil
}

func (r *roster) invite(name string) (secret string, expiresAt time.Time, err error) {
	if len(name) > 63 || !validName.MatchString(name) {
		return "", time.Time{}, action.Errorf(action.InvalidRequest, "name must be lower-case letters, digits and hyphens, such as my-laptop")
	}
	secret, expiresAt = rand.Text(), time.Now().Add(inviteLifetime).UTC().Truncate(time.Second)
	return secret, expiresAt, r.change(func(file *rosterFile) error {
		if _, taken := file.Nodes[name]; taken {
			return action.Errorf(action.Conflict, "a node named %s has already joined; choose another name, or first run: sandbox-browser nodes revoke %[1]s", name)
		}
		if len(file.Nodes)+len(file.Invites) >= maxNodes {
			return action.Errorf(action.Exhausted, "this gateway has %d nodes and invitations, which is the limit; revoke some", maxNodes)
		}
		file.Invites[name] = invitation{SecretSHA256: digest(secret), ExpiresAt: expiresAt}
		return nil
	})
}

// redeem spends an invitation, or returns errUnknownSecret.
func (r *roster) redeem(secret string) (joinReply, error) {
	result, presented := joinReply{Credential: rand.Text()}, digest(secret)
	err := r.change(func(file *rosterFile) error {
		for name, invite := range file.Invites {
			if invite.SecretSHA256 == presented {
				delete(file.Invites, name)
				file.Nodes[name] = member{CredentialSHA256: digest(result.Credential), JoinedAt: time.Now().UTC()}
				result.Name = name
				return nil
			}
		}
		return errUnknownSecret
	})
	return result, err
}

func (r *roster) revoke(name string) error {
	return r.change(func(file *rosterFile) error {
		_, isNode := file.Nodes[name]
		if _, isInvited := file.Invites[name]; !isNode && !isInvited {
			return action.Errorf(action.NotFound, "there is no node %q; `sandbox-browser nodes` lists them", name)
		}
		delete(file.Nodes, name)
		delete(file.Invites, name)
		return nil
	})
}

// admits reports whether credential is that node's.
func (r *roster) admits(name, credential string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.file.Nodes[name].CredentialSHA256 == digest(credential)
}

func (r *roster) has(name string) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	_, ok := r.file.Nodes[name]
	return ok
}

func (r *roster) names() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.file.Nodes))
}

func (r *roster) size() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.file.Nodes)
}
