package vault

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Parcel is what a call takes from the vault to its browser, and what it brings back. It crosses a node link beside
// the request and the reply, and no stage sees it.
type Parcel struct {
	// Offers are the logins that the caller may use, so that a page with a sign-in form can say so.
	Offers []Offer `json:"offers,omitempty"`
	Login  *Login  `json:"login,omitempty"`
	ToLoad *State  `json:"toLoad,omitempty"`

	Back Receipt `json:"-"`
}

// Receipt is the part of a parcel that the browser fills in, whether or not the call fails.
type Receipt struct {
	// Verdict is empty if the browser has not answered.
	Verdict       Verdict   `json:"verdict,omitempty"`
	CodeUsedUntil time.Time `json:"codeUsedUntil,omitzero"`
	Saved         *State    `json:"saved,omitempty"`
}

// Verdict is what became of a login's secrets.
type Verdict string

// The verdicts.
const (
	Untried Verdict = "untried"
	// Tried means that one was submitted, and the site was not seen to take it.
	Tried    Verdict = "tried"
	Accepted Verdict = "accepted"
)

// Offer is a login without its values.
type Offer struct {
	Name    string   `json:"name"`
	Origins []string `json:"origins"`
}

// Login is what one sign-in needs.
type Login struct {
	Offer
	URL      string `json:"url"`
	Username string `json:"username"`
	Password string `json:"password"`
	// Codes are the unused ones of the next few minutes, in order. The TOTP secret never leaves the vault.
	Codes []Code `json:"codes,omitempty"`
}

// Code is a one-time code, and when it holds.
type Code struct {
	Value string    `json:"value"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

type parcelKey struct{}

// WithParcel gives a call its parcel.
func WithParcel(ctx context.Context, parcel *Parcel) context.Context {
	return context.WithValue(ctx, parcelKey{}, parcel)
}

// ParcelOf returns nil if the call has been given none.
func ParcelOf(ctx context.Context) *Parcel {
	parcel, _ := ctx.Value(parcelKey{}).(*Parcel)
	return parcel
}

// Offers lists the logins that a user may try. It reads the index only after a change.
func (v *Vault) Offers(user User) (offers []Offer) {
	logins := v.readCached().Logins
	for _, name := range slices.Sorted(maps.Keys(logins)) {
		if e := logins[name]; user.mayUse(e) && e.Failures < maxFailures {
			offers = append(offers, Offer{name, e.Sites})
		}
	}
	return offers
}
