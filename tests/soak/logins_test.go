//go:build soak && linux

package soak

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// passwordPattern finds a stored password, however it has been escaped.
var passwordPattern = regexp.MustCompile(`StoredPassword\d`)

func passwordOf(who string) string { return strings.Replace(who, "caller", "StoredPassword", 1) }

func addLogin(name, password string, allow ...string) action.AddLogin {
	return action.AddLogin{Name: name, URLs: []string{siteURL + "/account"}, AllowHTTP: true, Allow: allow, Username: name, Password: password, Store: "file"}
}

// serveSession repeats the password, as a careless site does.
func (s *site) serveSession(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil {
		http.Error(w, "The form was cut short", http.StatusBadRequest)
		return
	}
	task, user, password := r.FormValue("task"), r.FormValue("user"), r.FormValue("password")
	if user != markPattern.FindString(task) || password != passwordOf(user) {
		s.verdict.fail(isolation, "the task %s signed in as %q with %q", task, user, password)
	}
	s.record(r, []byte(password))
	fmt.Fprintf(w, "<!doctype html><title>%s</title><h1>Welcome back with %[1]s</h1>", password)
}

// signIn uses the caller's stored login, and then reads the page that repeats it.
func (c *caller) signIn(v *visit) error {
	// The isolation check sees to it that the list has no other caller's.
	if err := errors.Join(c.act("", action.Logins{}), c.act(v.tab, action.Navigate{URL: siteURL + "/account?task=" + v.task})); err != nil {
		return err
	}
	err := c.act(v.tab, action.Login{Name: c.who})
	c.claims = append(c.claims, claim{v.task, hashOf([]byte(passwordOf(c.who))), err})
	if err != nil && strings.Contains(err.Error(), "login unlock") { // A try that a fault cuts short counts as refused.
		return errors.Join(err, c.world.operator.act("", action.UnlockLogin{Name: c.who}))
	}
	page, readErr := do[*action.SnapshotReply](c.client, v.tab, action.Snapshot{})
	if err = errors.Join(err, readErr); err == nil && !strings.Contains(page.Snapshot, "hidden") {
		return fmt.Errorf("the site did not repeat the password: %.200s", page.Snapshot)
	}
	return err
}

func (w *world) storeLogin(name string) (func() error, error) {
	return func() error { return w.operator.act("", action.RemoveStored{Kind: action.StoredLogin, Name: name}) },
		w.operator.act("", addLogin(name, "a password of no account"))
}

// checkForPasswords reads a log, if there is one.
func (w *world) checkForPasswords(path string) {
	if log, _ := os.ReadFile(path); passwordPattern.Match(log) {
		w.verdict.fail(secrecy, "%s holds %s", path, passwordPattern.Find(log))
	}
}
