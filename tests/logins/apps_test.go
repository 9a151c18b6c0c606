//go:build integration

package logins_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// secureGitea gives the account the canary as its password, and TOTP, through Gitea's own forms. It returns the secret.
func secureGitea(t *testing.T, g *apps.Gitea) string {
	client := &http.Client{Jar: must(cookiejar.New(nil))}
	read := func(response *http.Response, err error) string {
		defer must(response, err).Body.Close()
		return string(must(io.ReadAll(response.Body)))
	}
	submit := func(path string, fill func(page string) url.Values) string {
		page := read(client.Get(g.URL + path))
		form := fill(page)
		if token := regexp.MustCompile(`name="_csrf" value="([^"]+)"`).FindStringSubmatch(page); token != nil {
			form.Set("_csrf", token[1])
		}
		return read(client.PostForm(g.URL+path, form))
	}
	submit("/user/login", func(string) url.Values {
		return url.Values{"user_name": {apps.GiteaUser}, "password": {apps.GiteaPassword}}
	})
	submit("/user/settings/account", func(string) url.Values {
		return url.Values{"old_password": {apps.GiteaPassword}, "password": {canary}, "retype": {canary}}
	})
	var secret string
	wantText(t, submit("/user/settings/security/two_factor/enroll", func(page string) url.Values {
		secret = regexp.MustCompile(`\b[A-Z2-7]{64}\b`).FindString(page)
		return url.Values{"passcode": {codeAt(secret, time.Now())}}
	}), "successfully enrolled")
	return secret
}

func TestRealSites(t *testing.T) {
	t.Parallel()
	if !testbed.InOwnNetwork(t) {
		return
	}
	s, o := newSite(t, "127.0.0.1"), newOwner(t, loopback, "")
	o.makeToken()

	t.Run("Gitea with TOTP", func(t *testing.T) {
		g := must(apps.StartGitea(t.Context(), apps.Options{}))
		defer g.Stop()
		secret := secureGitea(t, g)
		add := []string{"login", "add", "gitea", "--url", g.URL + "/user/login", "--allow", "token:" + o.tokenID}
		o.expect(t, true, apps.GiteaUser+"\nnot-"+canary, add)
		o.agent(t, "open", g.URL+"/user/settings")
		wantText(t, o.agent(t, "snapshot"), hint+" gitea")
		wantText(t, o.agentFails(t, "login_failed", "login", "gitea"), "Username or password is incorrect")

		o.expect(t, true, apps.GiteaUser+"\n"+canary+"\n"+secret, add)
		wantText(t, o.agent(t, "login", "gitea"), "username, password, code")
		o.agent(t, "navigate", g.URL+"/user/settings")
		wantText(t, o.pry(t), "Public Profile")
		// One form deletes the account, and the other sends the password to a server that the agent names.
		for _, path := range []string{"/user/settings/account", "/repo/migrate?service_type=1"} {
			wantNoText(t, o.agent(t, "navigate", g.URL+path), hint)
			o.agentFails(t, "no sign-in form", "login", "gitea", "--password-ref", o.ref(t, "Password[ *]*"))
		}
		o.searchFor(t, secret)
	})

	t.Run("oidc-provider", func(t *testing.T) {
		back := s.Other + "/page/say"
		provider := must(apps.StartOIDC(t.Context(), apps.Options{}, back, canary))
		defer provider.Stop()
		o.add(t, "app", canary, "--url", s.Other)
		o.agent(t, "open", provider.URL+"/auth?client_id=app&response_type=code&scope=openid&redirect_uri="+url.QueryEscape(back))
		wantText(t, o.agentFails(t, "is not for", "login", "app"), provider.URL)
		o.add(t, "app", canary, "--url", s.Other, "--url", provider.URL)
		o.agent(t, "login", "app")
		wantText(t, o.agent(t, "click", o.ref(t, "Continue")), back+"?code=")
	})
}
