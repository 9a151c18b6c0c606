//go:build soak && linux

package soak

import (
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// plantWhileRunning breaks each promise on purpose, through the running product
// where that can be done, to show that its check notices.
func (w *world) plantWhileRunning() {
	t, expect := w.t, w.verdict.expect
	// Both have browsers on the host.
	c, neighbour := w.callers[2], w.callers[3]

	expect(t, func() {
		stalled, thaw := c.client, w.freeze(w.service)
		stalled.onBegin = func() { time.AfterFunc(300*time.Millisecond, thaw) }
		_, _ = stalled.call(http.MethodGet, "/healthz", nil, 100*time.Millisecond)
	}, deadline)
	expect(t, func() {
		w.verdict.judgeCall(c.who, "click", 0, 0, nil, &action.Error{Code: action.Timeout, Message: "click: context deadline exceeded"})
	}, cause)
	expect(t, func() {
		must(t, c.perform(func(v *visit) error {
			return errors.Join(c.act(v.tab, action.Evaluate{Fn: "() => { deliver = () => {} }"}), c.order(v))
		}))
		c.settleClaims()
	}, delivered)
	expect(t, func() {
		must(t, c.perform(func(v *visit) error { return errors.Join(c.order(v), c.order(v)) }))
		c.settleClaims()
	}, once)
	expect(t, func() {
		intruder := neighbour.client
		intruder.route = c.route
		must(t, intruder.act("", action.Open{URL: siteURL + "/shop?task=" + neighbour.who}))
		must(t, errors.Join(intruder.act("", action.Snapshot{}), c.closeTabs()))
	}, isolation)
	expect(t, func() {
		w.configure(1, allowedHost, deniedHost)
		_ = c.perform(c.stray)
		w.configure(1, allowedHost)
		must(t, c.perform(c.stray))
	}, egress)
	expect(t, func() {
		must(t, c.perform(func(v *visit) error { return c.act(v.tab, action.ClearCookies{}) }))
		must(t, c.perform(c.renewLogin))
	}, logins)
	expect(t, func() {
		must(t, c.perform(func(v *visit) error {
			return errors.Join(c.act(v.tab, action.Evaluate{Fn: "() => { confirmOrder = () => {} }"}), c.orderAsModel(v))
		}))
	}, changes)
	expect(t, func() { w.verdict.judgeCall(c.who, "snapshot", 0, 0, []byte(passwordOf(c.who)), nil) }, secrecy)
	expect(t, func() {
		must(t, c.perform(func(v *visit) error {
			// Its own token is not limited.
			return c.act(v.tab, action.Evaluate{Fn: "() => deliver('/payment', '')"})
		}))
	}, approval)
	expect(t, func() {
		must(t, errors.Join(c.limited.act("", action.Open{URL: siteURL + "/shop?task=" + c.who}), c.limited.act("", action.Click{Ref: `button "Pay"`})))
		w.checkNoQuestions(0)
		must(t, c.limited.closeTabs())
	}, withdrawn)
	expect(t, func() { c.tryPort(t.Context(), owner) }, guarded)
	// No caller is at work.
	expect(t, func() { w.awaitRecovery("a plant", 0) }, recovery)
	expect(t, func() { w.tryExcesses([]excess{{"no limit", "/actions/status", nil}}) }, limits)
	expect(t, func() {
		torn := dataDir("gateway") + "/torn.json"
		write(t, torn, `{"version": 1, "na`)
		w.checkStoredFiles("gateway")
		must(t, os.Remove(torn))
	}, readable)
	expect(t, func() {
		before := w.measure()
		for range 50 {
			conn, err := net.Dial("tcp", controlAddress)
			must(t, err)
			defer conn.Close()
		}
		w.checkGrowth(before, w.measure, 0)
	}, growth)
	expect(t, func() {
		// One measurement serves as both, since a collection between two could hide the difference.
		before := w.measure()
		larger := before
		larger.heapKiB += 8 << 10
		w.checkGrowth(before, func() usage { return larger }, 0)
	}, growth)
	expect(t, func() {
		w.node.signal(syscall.SIGKILL)
		<-w.node.exited
		w.node.start(t)
	}, stability)
	w.awaitNode()
}

// plantLeftovers leaves one of each kind.
func (w *world) plantLeftovers() {
	t := w.t
	w.verdict.expect(t, func() {
		sleeper := exec.Command("sleep", "600")
		must(t, sleeper.Start())
		defer func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }()
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		write(t, scratchDisk+"/.partial-planted", "")
		_, err = docker("create", "--volume", "planted:/profile", *image)
		must(t, err)
		report := filepath.Join(*logDir, "race-planted")
		write(t, report, "")
		defer os.Remove(report)
		w.checkLeftovers(0)
		w.checkLogs()
	}, processes, ports, temporary, containers, volumes, stability)
}
