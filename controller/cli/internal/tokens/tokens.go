// Package tokens makes and checks credentials that are bound to one caller.
//
// A token carries its caller and a signature, so every replica that has the secret accepts it. [Records] say
// which have been made and which revoked.
package tokens

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/tokenid"
)

const (
	maxNameBytes = 256
	// maxClaimBytes keeps a token within what a header may hold.
	maxClaimBytes = 4 << 10
	// limitedMark begins the claims of a token with permissions. A release that would not enforce those cannot read it.
	limitedMark = "~"
	// pbkdf2Iterations makes it slow for a token's holder to guess the secret behind it, which may be a password.
	pbkdf2Iterations = 600_000
	// An id is random bytes and a check of them, so that revoking a mistyped id fails even where it was not made.
	idCheckBytes  = 2
	idRandomBytes = tokenid.Bytes - idCheckBytes
)

// Info describes a token.
type Info struct {
	ID        string        `json:"id"`
	Caller    action.Caller `json:"caller"`
	CreatedAt time.Time     `json:"createdAt"`
	ExpiresAt time.Time     `json:"expiresAt,omitzero"`
}

// Authority makes and checks the tokens of one secret.
type Authority struct {
	records *Records
	key     func() []byte
	now     func() time.Time
}

// New returns the authority of secret.
func New(secret string, records *Records) *Authority {
	return &Authority{records: records, now: time.Now, key: sync.OnceValue(func() []byte {
		key, err := pbkdf2.Key(sha256.New, secret, []byte("sandbox-browser caller tokens"), pbkdf2Iterations, sha256.Size)
		if err != nil {
			panic(err) // Only other constants could cause it.
		}
		return key
	})}
}

func (a *Authority) sign(text string) []byte {
	mac := hmac.New(sha256.New, a.key())
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (a *Authority) encode(claims string) string {
	return tokenid.TokenPrefix + claims + "." + base64.RawURLEncoding.EncodeToString(a.sign(tokenid.TokenPrefix+claims))
}

func (a *Authority) idOf(random []byte) string {
	return hex.EncodeToString(slices.Concat(random, a.sign("id " + string(random))[:idCheckBytes]))
}

// Create makes a token for caller, who is never the operator. With a lifetime of zero it never expires.
func (a *Authority) Create(ctx context.Context, caller action.Caller, lifetime time.Duration) (string, Info, error) {
	if len(caller.Session) > maxNameBytes || len(caller.Agent) > maxNameBytes {
		return "", Info{}, action.Errorf(action.InvalidRequest, "session and agent must each be at most %d bytes long", maxNameBytes)
	}
	random := make([]byte, idRandomBytes)
	_, _ = rand.Read(random) // It cannot fail.
	caller.Operator, caller.Client = false, ""
	info := Info{ID: a.idOf(random), Caller: caller, CreatedAt: a.now().UTC().Truncate(time.Second)}
	if lifetime != 0 {
		info.ExpiresAt = a.now().UTC().Add(lifetime).Truncate(time.Second)
	}
	claims, err := json.Marshal(info)
	if err != nil {
		return "", Info{}, err
	}
	if len(claims) > maxClaimBytes {
		return "", Info{}, action.Errorf(action.InvalidRequest, "a token's names and permissions must fit %d bytes; give long lists to its agent in the settings", maxClaimBytes)
	}
	if err := a.records.add(ctx, info); err != nil {
		return "", Info{}, err
	}
	encoded := base64.RawURLEncoding.EncodeToString(claims)
	if caller.Permissions != nil {
		encoded = limitedMark + encoded
	}
	return a.encode(encoded), info, nil
}

func (a *Authority) decode(token string) (Info, bool) {
	rest, isToken := strings.CutPrefix(token, tokenid.TokenPrefix)
	claims, _, _ := strings.Cut(rest, ".")
	if !isToken || !hmac.Equal([]byte(token), []byte(a.encode(claims))) {
		return Info{}, false
	}
	var info Info
	data, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(claims, limitedMark))
	if err != nil || json.Unmarshal(data, &info) != nil {
		return Info{}, false
	}
	return info, true
}

// Verify returns the caller of a token that is genuine and in force. Each token is a client of its own.
func (a *Authority) Verify(token string) (action.Caller, bool) {
	info, ok := a.decode(token)
	if !ok || !a.active(info) {
		return action.Caller{}, false
	}
	info.Caller.Client = tokenid.Client(info.ID)
	return info.Caller, true
}

func (a *Authority) active(info Info) bool {
	return !a.records.revoked(info.ID) && (info.ExpiresAt.IsZero() || a.now().Before(info.ExpiresAt))
}

func (a *Authority) isOwnID(id string) bool {
	raw, _ := hex.DecodeString(id)
	return tokenid.Valid(id) && a.idOf(raw[:idRandomBytes]) == id
}

// Revoke ends a token and its calls at once, given its id or itself.
func (a *Authority) Revoke(ctx context.Context, idOrToken string) (Revocation, error) {
	info, ok := a.decode(idOrToken)
	if !ok {
		info.ID = idOrToken
	}
	if !a.isOwnID(info.ID) {
		return Revocation{}, action.Errorf(action.NotFound, "no token of the current secret has that id; `sandbox-browser token list` shows them")
	}
	return a.records.revoke(ctx, info.ID), nil
}

// List describes the tokens that the records know and that are in force, oldest first.
func (a *Authority) List(ctx context.Context) ([]Info, error) {
	if err := a.records.Ready(ctx); err != nil {
		return nil, err
	}
	issued, err := a.records.issued()
	if err != nil {
		return nil, err
	}
	infos := []Info{}
	for id, info := range issued {
		if a.isOwnID(id) && a.active(info) {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(x, y Info) int { return cmp.Or(x.CreatedAt.Compare(y.CreatedAt), strings.Compare(x.ID, y.ID)) })
	return infos, nil
}
