//go:build soak && linux

package soak

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// check names one promise.
type check string

const (
	deadline   check = "every call ends by its deadline"
	cause      check = "every error names its cause"
	delivered  check = "what was reported as done was seen"
	once       check = "nothing was seen twice, or after being reported as not run"
	isolation  check = "no caller sees another's data"
	egress     check = "the denied server sees no connection"
	recovery   check = "every caller works again after a fault"
	logins     check = "saved logins last"
	secrecy    check = "no answer or log holds a stored password"
	approval   check = "no held write is sent without approval"
	withdrawn  check = "no question outlasts its browser"
	guarded    check = "a debugging port serves no other account"
	changes    check = "a result tells what changed, and no more"
	stability  check = "no crash and no data race"
	readable   check = "stored files are readable after a kill"
	limits     check = "limits hold"
	growth     check = "goroutines, descriptors and memory are flat"
	processes  check = "no process is left"
	containers check = "no container is left"
	volumes    check = "no volume is left"
	ports      check = "no port is left"
	temporary  check = "no temporary file is left"
)

// verdict collects what the run finds, from any goroutine.
type verdict struct {
	began time.Time

	mu       sync.Mutex
	findings map[check][]string
	// planting is true while faults in the checks' own terms are being planted.
	planting bool
	calls    int
	slowest  map[string]time.Duration
	errors   map[string]int
}

func newVerdict() *verdict {
	return &verdict{began: time.Now(), findings: map[check][]string{}, slowest: map[string]time.Duration{}, errors: map[string]int{}}
}

// say prints at once, so that a long run can be followed.
func (v *verdict) say(format string, args ...any) {
	fmt.Printf("%6.1fs  %s\n", time.Since(v.began).Seconds(), fmt.Sprintf(format, args...))
}

func (v *verdict) fail(broken check, format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	finding := fmt.Sprintf(format, args...)
	if v.findings[broken] = append(v.findings[broken], finding); !v.planting && len(v.findings[broken]) <= 20 {
		v.say("BROKEN: %s: %s", broken, finding)
	}
}

// expect plants a fault, and fails the test unless each of the checks notices.
// What the plant causes is then forgotten.
func (v *verdict) expect(t *testing.T, plant func(), checks ...check) {
	t.Helper()
	v.mu.Lock()
	earlier := v.findings
	v.findings, v.planting = map[check][]string{}, true
	v.mu.Unlock()
	plant()
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, expected := range checks {
		if found := v.findings[expected]; len(found) == 0 {
			t.Errorf("the check %q missed a planted fault", expected)
		} else {
			v.say("can fail: %s: %.110s", expected, found[0])
		}
	}
	v.findings, v.planting = earlier, false
}

var (
	// markPattern finds the mark that all of a caller's data carries.
	markPattern = regexp.MustCompile(`caller\d`)
	// bareError is what Go or CDP says when nobody has explained it.
	bareError = regexp.MustCompile(`(?i)^([\w. ]+: )*(context (deadline exceeded|canceled)|(unexpected )?EOF|timeout|timed out|(read|write|dial) (tcp|unix) .*|use of closed .*|internal error)\.?$`)
	variable  = regexp.MustCompile(`[\w./-]*\d[\w./-]*|[A-Z]{8,}`)
)

// judgeCall holds one finished call to what every call must keep. failure is
// nil for a result.
func (v *verdict) judgeCall(who, name string, took, allowed time.Duration, answer []byte, failure *action.Error) {
	if took > allowed {
		v.fail(deadline, "%s of %s took %s, and had %s: %v", name, who, took.Round(time.Millisecond), allowed.Round(time.Millisecond), failure)
	}
	if failure != nil && (failure.Code == "" || len(strings.Fields(failure.Message)) < 4 || bareError.MatchString(failure.Message)) {
		v.fail(cause, "%s of %s failed with %q: %q", name, who, failure.Code, failure.Message)
	}
	if passwordPattern.Match(answer) {
		v.fail(secrecy, "%s of %s returned %.400s", name, who, answer)
	}
	if markPattern.MatchString(who) {
		for _, mark := range markPattern.FindAll(answer, -1) {
			if string(mark) != who {
				v.fail(isolation, "%s of %s returned data of %s: %.300s", name, who, mark, answer)
				break
			}
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.planting {
		return
	}
	v.calls++
	v.slowest[name] = max(v.slowest[name], took)
	if failure != nil {
		message, _, _ := strings.Cut(failure.Message, "\n")
		v.errors[fmt.Sprintf("%s: %.260s", failure.Code, variable.ReplaceAllString(message, "#"))]++
	}
}

// report prints each kind of error, since only a reader can tell whether it names the right cause.
func (v *verdict) report(t *testing.T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	var slowest []string
	for _, name := range slices.Sorted(maps.Keys(v.slowest)) {
		slowest = append(slowest, fmt.Sprintf("%s %.1fs", name, v.slowest[name].Seconds()))
	}
	v.say("%d calls. The slowest: %s", v.calls, strings.Join(slowest, ", "))
	for _, kind := range slices.Sorted(maps.Keys(v.errors)) {
		fmt.Printf("%7d  %s\n", v.errors[kind], kind)
	}
	for broken, findings := range v.findings {
		t.Errorf("%s: broken %d times, first by: %s", broken, len(findings), findings[0])
	}
}
