package vault

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const (
	// maxFailures stays under the three at which the strictest sites lock an account.
	maxFailures = 2
	// codesAhead covers the start of a browser and the longest sign-in.
	codesAhead = 8 * time.Minute
)

// values are a login's three, or the references to them.
type values struct {
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	TOTP     string `json:"totp,omitempty"`
}

// check never quotes a value.
func (s values) check() error {
	if s.Password == "" {
		return action.Errorf(action.InvalidRequest, "the password is empty; give one, or a reference to one")
	}
	for name, value := range map[string]string{"user name": s.Username, "password": s.Password} {
		if len(value) > secret.MaxValueBytes || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			return action.Errorf(action.InvalidRequest, "the %s must be one line of UTF-8 text, of at most %d bytes", name, secret.MaxValueBytes)
		}
	}
	if s.TOTP == "" {
		return nil
	}
	_, err := parseTOTP(s.TOTP)
	return err
}

// ParseSite reads an address, or a host name for https. Its origin is written as a browser does.
func ParseSite(address string) (site *url.URL, origin string, err error) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	site, err = url.Parse(address)
	var host string
	if err == nil {
		if host = strings.ToLower(site.Hostname()); strings.Contains(host, ":") {
			host = "[" + host + "]"
		} else {
			host, err = idna.New(idna.MapForLookup(), idna.StrictDomainName(false)).ToASCII(host)
		}
	}
	if err != nil || len(address) > 2048 || host == "" || strings.Contains(host, "*") || site.User != nil || site.Scheme != "https" && site.Scheme != "http" {
		return nil, "", action.Errorf(action.InvalidRequest, "each url must be an exact https or http address, with no wildcard, user name or password, such as https://example.com/login")
	}
	if port := site.Port(); port != "" && port != map[string]string{"http": "80", "https": "443"}[site.Scheme] {
		host += ":" + port
	}
	site.Host = host
	return site, site.Scheme + "://" + host, nil
}

func newLogin(p action.AddLogin) (e entry, err error) {
	if err = checkName(p.Name); err != nil {
		return e, err
	}
	e.From = values{p.UsernameFrom, p.PasswordFrom, p.TOTPFrom}
	for _, address := range p.URLs {
		site, origin, err := ParseSite(address)
		switch {
		case err != nil:
			return e, err
		case site.Scheme == "http" && !netpolicy.IsLoopback(site.Hostname()) && !p.AllowHTTP:
			return e, action.Errorf(action.InvalidRequest, "%s is neither https nor loopback, so the network could read the password; use https, or accept that with --allow-http", origin)
		case e.URL == "":
			e.URL = site.String()
		}
		if !slices.Contains(e.Sites, origin) {
			e.Sites = append(e.Sites, origin)
		}
	}
	e.Allow, err = parseGrants(p.Allow)
	return e, err
}

// CheckLogin refuses what Add would, as far as that can be told without the values.
func CheckLogin(p action.AddLogin) error {
	_, err := newLogin(p)
	return err
}

// Add stores a login, once each of its references has been seen to work. A failure leaves an earlier one whole.
func (v *Vault) Add(ctx context.Context, p action.AddLogin, notes Notes) (*action.LoginsReply, error) {
	e, err := newLogin(p)
	if err != nil {
		return nil, err
	}
	given := values{p.Username, p.Password, p.TOTP}
	whole, err := given.complete(ctx, e.From)
	if err != nil {
		return nil, err
	}
	e.TOTP = whole.TOTP != ""
	if e.Kept, err = v.keep(ctx, p.Store, given); err != nil {
		return nil, err
	}
	var replaced keptValues
	err = v.update(ctx, func(x index) (err error) {
		replaced = x.Logins[p.Name].Kept
		e, err = x.put(action.StoredLogin, p.Name, e)
		return err
	})
	if err != nil {
		v.discard(ctx, e.Kept, notes)
		return nil, err
	}
	v.discard(ctx, replaced, notes)
	if secret.Guessable(whole.Password) {
		notes.Note("This password is so short that an agent could work it out on a site that repeats it. Prefer a longer one.")
	}
	noteIfUnshared(e, action.StoredLogin, p.Name, notes)
	return replyOf(action.StoredLogin, p.Name, e), nil
}

func noteIfUnshared(e entry, kind, name string, notes Notes) {
	if len(e.Allow) == 0 {
		notes.Note("Only the operator may use it. For your agent, run: sandbox-browser %s allow %s agent:main", kind, name)
	}
}

// Unlock forgets a login's failures.
func (v *Vault) Unlock(ctx context.Context, name string) (*action.LoginsReply, error) {
	return v.edit(ctx, action.StoredLogin, name, func(e *entry) error {
		e.Failures = 0
		return nil
	})
}

// Attempt is one use of a login. There is only one at a time, so that ten sandboxes do not each try a wrong password,
// or the same code.
type Attempt struct {
	Login *Login

	vault  *Vault
	before entry
	unlock func()
}

// Begin reads a login's values, and counts a failure until [Attempt.End] knows better: a kill must not give a free try.
func (v *Vault) Begin(ctx context.Context, user User, name string) (_ *Attempt, err error) {
	if _, err := v.usable(user, name); err != nil {
		return nil, err
	}
	unlock, err := v.lock(ctx, "login-"+name)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, action.Errorf(action.Timeout, "another sign-in with login %s is still under way, so nothing was done; try again", name)
	} else if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			unlock()
		}
	}()
	e, err := v.usable(user, name)
	if err != nil {
		return nil, err
	}
	if e.Failures >= maxFailures {
		return nil, action.Errorf(action.LoginFailed, "login %s has failed %d times in a row, and is not tried again, so that the site does not lock the account. Use handoff, or ask the operator to mend it with `sandbox-browser login add`, or to run `sandbox-browser login unlock %[1]s`", name, e.Failures)
	}
	login, err := v.open(ctx, name, e)
	if err != nil {
		return nil, action.Errorf(action.Unavailable, "login %s cannot be read, so nothing was entered: %w", name, err)
	}
	a := &Attempt{Login: login, vault: v, before: e, unlock: unlock}
	return a, a.record(ctx, e.Failures+1, time.Time{})
}

func (v *Vault) usable(user User, name string) (entry, error) {
	x, err := v.read()
	if err != nil {
		return entry{}, err
	}
	return x.find(user, action.StoredLogin, name)
}

func (v *Vault) open(ctx context.Context, name string, e entry) (*Login, error) {
	kept, err := v.fetch(ctx, e.Kept)
	if err != nil {
		return nil, err
	}
	whole, err := kept.complete(ctx, e.From)
	if err != nil {
		return nil, err
	}
	login := &Login{Offer: Offer{name, e.Sites}, URL: e.URL, Username: whole.Username, Password: whole.Password}
	if whole.TOTP == "" {
		return login, nil
	}
	generator, err := parseTOTP(whole.TOTP)
	for at, end := time.Now(), time.Now().Add(codesAhead); err == nil && at.Before(end); at = at.Add(generator.period) {
		if code := generator.at(at); code.Until.After(e.CodeUsedUntil) {
			login.Codes = append(login.Codes, code)
		}
	}
	return login, err
}

// End records what became of the attempt.
func (a *Attempt) End(ctx context.Context, receipt Receipt) error {
	defer a.unlock()
	failures := a.before.Failures + 1
	switch receipt.Verdict {
	case Untried:
		failures--
	case Accepted:
		failures = 0
	}
	return a.record(ctx, failures, receipt.CodeUsedUntil)
}

func (a *Attempt) record(ctx context.Context, failures int, codeUsedUntil time.Time) error {
	return a.vault.update(ctx, func(x index) error {
		// The operator may have replaced or removed the login meanwhile.
		if e, exists := x.Logins[a.Login.Name]; exists && e.Kept == a.before.Kept && e.From == a.before.From {
			e.Failures = failures
			if slices.ContainsFunc(a.Login.Codes, func(c Code) bool { return c.Until.Equal(codeUsedUntil) }) {
				e.CodeUsedUntil = codeUsedUntil.UTC()
			}
			x.Logins[a.Login.Name] = e
		}
		return nil
	})
}
