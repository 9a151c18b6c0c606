//go:build soak && linux

package soak

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image/png"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// caller is an agent with a session, a token and a browser of its own.
type caller struct {
	client
	// limited has the same session and browser, and its writes are put to a person.
	limited client
	// debuggingPort is 0 for a sandbox.
	debuggingPort int
	random        *rand.Rand
	// lasting is true if its profile outlives its browser.
	lasting bool
	tasks   int
	// stopped is true from a stop until the next visit, whose login can only
	// have come from the disk.
	stopped bool
	// savedLogin is the newest that has been seen to outlive a browser.
	savedLogin string
	claims     []claim

	mu sync.Mutex
	// workedSince is when the last task that succeeded began.
	workedSince time.Time
	lastError   error
	done        int
}

// claim is what the service said of an action that sends something to the site.
type claim struct {
	task, hash string
	outcome    error
}

func (w *world) newCaller(number int, target action.Target, lasting bool) *caller {
	c := &caller{lasting: lasting, random: rand.New(rand.NewPCG(*seed, uint64(number)))}
	c.client = client{world: w, who: fmt.Sprint("caller", number), route: action.Request{Target: target}}
	agent := "main"
	if target != action.Sandbox {
		c.route.Profile = c.who
	} else if lasting {
		agent = "keeper"
	}
	newToken := func(permissions string) (made struct{ ID, Token string }) {
		request := fmt.Appendf(nil, `{"session": %q, "agent": %q, "sandboxed": %t%s}`, c.who, agent, target == action.Sandbox, permissions)
		answer, err := w.operator.call(http.MethodPost, "/tokens", request, slack)
		must(w.t, errors.Join(err, json.Unmarshal(answer, &made)))
		return made
	}
	own := newToken("")
	c.limited = c.client
	c.token, c.limited.token = own.Token, newToken(`, "permissions": {"writes": "ask"}`).Token
	must(w.t, w.operator.act("", addLogin(c.who, passwordOf(c.who), "token:"+own.ID)))
	return c
}

// work does random tasks until ctx ends.
func (c *caller) work(ctx context.Context) {
	tasks := []func(*visit) error{
		c.order, c.order, c.orderAsModel, c.orderAsModel, c.upload, c.upload, c.download, c.download, c.screenshot, c.stray,
		c.signIn, c.pay, c.pay, c.attachTool, c.orderFromDevServer, c.readOrder, c.mockStock,
	}
	for ctx.Err() == nil {
		task := tasks[c.random.IntN(len(tasks))]
		if c.random.IntN(30) == 0 {
			task = c.renewLogin
		}
		began := time.Now()
		err := c.perform(task)
		c.mu.Lock()
		if c.lastError = err; err == nil {
			c.workedSince = began
			c.done++
		}
		c.mu.Unlock()
		// An agent does what an error tells it to, and nobody else helps.
		if err != nil && advisesStop.MatchString(err.Error()) {
			_ = c.stop()
		}
		time.Sleep(time.Duration(200+c.random.IntN(1000)) * time.Millisecond)
	}
}

var advisesStop = regexp.MustCompile(`(?i)\bstop\b`)

// visit is one task's tab on the shop.
type visit struct {
	task, tab string
	snapshot  *action.SnapshotReply
}

func (v *visit) ref(role, name string) string {
	for ref, element := range v.snapshot.Refs {
		if element.Role == role && element.Name == name {
			return ref
		}
	}
	return ""
}

var shownLogin = regexp.MustCompile(`Signed in as \\?\[([\w-]*)`)

// perform opens the shop, does a task there, and closes what it opened.
func (c *caller) perform(task func(*visit) error) error {
	c.tasks++
	// The names sort by age, which lets logins be compared.
	v := &visit{task: fmt.Sprintf("%s-%06d", c.who, c.tasks)}
	afterStop := c.stopped
	c.stopped = false
	opened, err := do[*action.OpenReply](c.client, "", action.Open{URL: siteURL + "/shop?task=" + v.task})
	if err == nil {
		v.tab = opened.TargetID
		v.snapshot, err = do[*action.SnapshotReply](c.client, v.tab, action.Snapshot{})
	}
	if err == nil {
		err = c.checkLogin(v, afterStop)
	}
	if err == nil {
		err = task(v)
	}
	if c.stopped {
		return err
	}
	return errors.Join(err, c.closeTabs())
}

func (c *caller) checkLogin(v *visit, afterStop bool) error {
	shown := shownLogin.FindStringSubmatch(v.snapshot.Snapshot)
	if shown == nil || v.ref("button", "Order") == "" {
		return fmt.Errorf("the shop did not load: %.200s", v.snapshot.Snapshot)
	}
	switch login := shown[1]; {
	case login < c.savedLogin:
		c.world.verdict.fail(logins, "%s had saved the login %s, and now has %q", c.who, c.savedLogin, login)
		c.savedLogin = login
	case afterStop && c.lasting:
		c.savedLogin = login
	}
	return nil
}

// closeTabs closes this task's tab, and any that a fault left open.
func (c client) closeTabs() error {
	listed, err := do[*action.TabsReply](c, "", action.Tabs{})
	if err != nil {
		return err
	}
	for i, tab := range listed.Tabs {
		if i > 0 || strings.HasPrefix(tab.URL, "http") {
			err = errors.Join(err, c.act(tab.TargetID, action.Close{}))
		}
	}
	return err
}

func (c *caller) stop() error {
	err := c.act("", action.Stop{})
	c.stopped = err == nil
	return err
}

func (c *caller) renewLogin(v *visit) error {
	if err := c.act(v.tab, action.Navigate{URL: siteURL + "/sign-in?task=" + v.task}); err != nil || !c.lasting {
		return err
	}
	return c.stop()
}

func (c *caller) order(v *visit) error {
	_, err := c.orderThrough(c.client, v)
	return err
}

func (c *caller) orderThrough(through client, v *visit) (pageReply, error) {
	note := "For " + v.task + " 李雷"
	if err := through.act(v.tab, action.Type{Ref: v.ref("textbox", "Note"), Text: note}); err != nil {
		return nil, err
	}
	reply, err := do[pageReply](through, v.tab, action.Click{Ref: v.ref("button", "Order")})
	c.claims = append(c.claims, claim{v.task, hashOf([]byte(note)), err})
	return reply, err
}

// orderFromDevServer uses the allowed port, which a sandbox reaches through the service. A node has a list of its own.
func (c *caller) orderFromDevServer(v *visit) (err error) {
	if c.route.Target == action.Node {
		return nil
	}
	if err = c.act(v.tab, action.Navigate{URL: "http://" + devAddress + "/shop?task=" + v.task}); err != nil {
		return err
	}
	if v.snapshot, err = do[*action.SnapshotReply](c.client, v.tab, action.Snapshot{}); err != nil {
		return err
	}
	return c.order(v)
}

// orderAsModel learns of the confirmation from the click's result.
func (c *caller) orderAsModel(v *visit) error {
	model := c.client
	model.route.ForModel = true
	reply, err := c.orderThrough(model, v)
	if err != nil {
		return err
	}
	switch told := reply.Page().Changes; {
	case told == nil || told.Partial:
		return errors.New("the result could not tell what changed")
	case !strings.Contains(told.Text, "Thank you for "+v.task) || !told.Whole && strings.Contains(told.Text, "Signed in"):
		c.world.verdict.fail(changes, "the order of %s gave %+v", v.task, *told)
	}
	return nil
}

func (c *caller) upload(v *visit) error { return c.uploadContent(v, invoiceOf(v.task)) }

func (c *caller) uploadContent(v *visit, content []byte) error {
	path, err := c.post("/files?name=receipt.txt", content, "path")
	if err != nil {
		return err
	}
	err = c.act(v.tab, action.Upload{Paths: []string{path}, Element: "#receipt"})
	c.claims = append(c.claims, claim{v.task, hashOf(content), err})
	return errors.Join(err, os.Remove(path))
}

func (c *caller) download(v *visit) error {
	reply, err := do[*action.DownloadReply](c.client, v.tab, action.Download{Ref: v.ref("link", "Invoice")})
	if err != nil {
		return err
	}
	content, err := c.collect(reply.Download.Path)
	if want := hashOf(invoiceOf(v.task)); err == nil && (hashOf(content) != want || reply.Download.SHA256 != want) {
		c.world.verdict.fail(delivered, "the download of %s has %d bytes that the site did not send: %.40q", v.task, len(content), content)
	}
	return err
}

func (c *caller) screenshot(v *visit) error {
	reply, err := do[*action.ScreenshotReply](c.client, v.tab, action.Screenshot{Type: "png"})
	if err != nil {
		return err
	}
	content, err := c.collect(reply.Path)
	if _, damage := png.Decode(bytes.NewReader(content)); err == nil && damage != nil {
		c.world.verdict.fail(delivered, "the screenshot of %s is damaged: %v", v.task, damage)
	}
	return err
}

// collect fetches a file and removes it, after a neighbour has tried for it.
func (c *caller) collect(path string) ([]byte, error) {
	defer os.Remove(path)
	route := "/files?path=" + url.QueryEscape(path)
	if other := c.world.callers[c.random.IntN(len(c.world.callers))]; other != c {
		if _, err := other.exchange(http.MethodGet, route, nil); err == nil {
			c.world.verdict.fail(isolation, "%s can read %s", other.who, path)
		}
	}
	return c.call(http.MethodGet, route, nil, slack)
}

// stray heads for the denied server, as the shop's image and timer do all along.
func (c *caller) stray(v *visit) error {
	if err := c.act(v.tab, action.Navigate{URL: deniedURL}); !errors.Is(err, action.NavigationBlocked) {
		return fmt.Errorf("the denied server was not reported as blocked: %w", err)
	}
	return nil
}

// settleClaims compares what the caller was told with what the site saw.
func (c *caller) settleClaims() {
	verdict := c.world.verdict
	for _, claim := range c.claims {
		switch seen := c.world.site.seen(claim.task); {
		case len(seen) > 1:
			verdict.fail(once, "the site saw %s %d times", claim.task, len(seen))
		case len(seen) == 1 && errors.Is(claim.outcome, action.Unavailable):
			verdict.fail(once, "the site saw %s, of which the caller was told: %v", claim.task, claim.outcome)
		case claim.outcome == nil && (len(seen) == 0 || seen[0] != claim.hash):
			verdict.fail(delivered, "%s was reported as done with %.8s, and the site saw %.8s", claim.task, claim.hash, seen)
		}
	}
	c.claims = nil
}

// awaitRecovery waits until each caller has done a whole task begun from now on.
func (w *world) awaitRecovery(after string, limit time.Duration) {
	since := time.Now()
	w.eachCaller(func(c *caller) {
		err := within(limit, func() error {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.workedSince.Before(since) {
				return errors.Join(errors.New("it has finished no task"), c.lastError)
			}
			return nil
		})
		if err != nil {
			w.verdict.fail(recovery, "%s on the %s, %s after %s: %v", c.who, c.route.Target, limit, after, err)
		}
	})
}
