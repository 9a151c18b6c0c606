//go:build soak && linux

// Package soak has eight callers do real tasks, on all three targets and through
// the built binary, while it breaks everything under them. `make soak` runs it.
package soak

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
)

var (
	duration   = flag.Duration("for", 20*time.Minute, "how long faults are dealt")
	seed       = flag.Uint64("seed", rand.Uint64N(1e9), "fixes the order and length of the faults, and each caller's tasks")
	only       = flag.String("faults", "", "deal only the faults whose names match this `regexp`")
	binary     = flag.String("binary", "", "the sandbox-browser to run")
	image      = flag.String("image", imageinfo.Browser, "the browser image")
	engineRoot = flag.String("engine-root", "", "data root for the soak's own engine, which has the image; its containers and volumes are removed")
	logDir     = flag.String("logs", "", "an empty directory for the logs")
)

func TestSoak(t *testing.T) {
	wanted, err := regexp.Compile(*only)
	must(t, err)
	if *binary == "" || *engineRoot == "" || *logDir == "" {
		t.Fatal("the soak needs a binary, an engine and namespaces of its own: run it with `make soak`")
	}
	w := newWorld(t)
	defer w.verdict.report(t)
	w.verdict.say("seed %d: repeat it with make soak ARGS='-seed %[1]d -for %s'", *seed, *duration)
	random := rand.New(rand.NewPCG(*seed, 1<<32))

	w.eachCaller(func(c *caller) {
		pay := func(v *visit) error { return c.payAndAnswer(v, action.AllowOnce) }
		for _, task := range []func(*visit) error{c.renewLogin, c.tryLargeWork, c.findPort, c.attachTool, c.orderAsModel, c.orderFromDevServer, c.signIn, pay} {
			if err := c.perform(task); err != nil {
				t.Errorf("%s fails with no fault: %v", c.who, err)
			}
		}
		if c.lasting && c.savedLogin == "" {
			w.verdict.fail(logins, "the login of %s did not outlive a stop", c.who)
		}
		c.settleClaims()
	})
	if t.Failed() {
		return
	}
	w.plantWhileRunning()
	w.tryExcesses(excesses())
	w.killWhileWriting(random, 5+int(duration.Minutes()*3))

	// Growth shows only within one life of a process, so the faults that end the
	// service and the node come first.
	faults := slices.DeleteFunc(w.faults(), func(f fault) bool { return !wanted.MatchString(f.name) })
	fatal := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !f.restarts })
	w.torment(random, fatal, *duration/6)
	before := w.rest()
	w.torment(random, slices.DeleteFunc(faults, func(f fault) bool { return f.restarts }), *duration*5/6)
	w.rest()
	ending := syscall.SIGTERM
	if !w.checkGrowth(before, w.measure, patience) {
		// This puts every goroutine's stack in the log.
		ending = syscall.SIGQUIT
	}

	for _, c := range w.callers {
		w.verdict.say("%s did %d tasks on the %s", c.who, c.done, c.route.Target)
	}
	w.removeSandboxes()
	awaitSweep()
	w.node.end(ending)
	w.service.end(ending)
	w.checkLeftovers(10 * time.Second)
	w.checkLogs()
	w.plantLeftovers()
}
