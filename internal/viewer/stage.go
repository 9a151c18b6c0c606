package viewer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// redialPause follows a failure to connect. Nothing tells when a browser answers again.
const redialPause = time.Second

// params are the arguments of one CDP call, written where it is made.
type params map[string]any

// stage is the viewer's connection to the browser. It leaves CDP's Runtime domain off, which a CAPTCHA would notice.
// All that it sets belongs to its sessions, so closing it puts the browser back as it was.
type stage struct {
	cdp.ByID
	v *Viewer
	// inspectNow wakes inspect.
	inspectNow chan struct{}

	tabs  []*tab
	shown *tab
	// sessions has those of tabs, and of frames with a process of their own, by target.
	sessions map[string]*cdp.Session
	// listed is set once the tabs that were there have been attached, and controlled once a person has had control.
	listed, controlled bool
	trouble            string
	cast               cast

	questions []*question
	// undisturbed is cancelled and replaced when a question opens, since the page then answers nothing.
	undisturbed context.Context
	disturb     context.CancelCauseFunc
	// leaving has dialogs accepted, while pages are made to leave.
	leaving bool

	focus Focus
	guard guard
	// pressed and touching are what the person holds down. The turn guards them.
	pressed, touching bool
}

func (v *Viewer) needsStageLocked() bool {
	return v.life.Err() == nil && (len(v.clients) > 0 || v.control.active)
}

// keepStage has a stage for as long as one is needed.
func (v *Viewer) keepStage() {
	for needed := true; needed; {
		s, err := v.openStage()
		v.update(func() { v.stage, v.unreachable = s, err != nil })
		if err != nil {
			select {
			case <-time.After(redialPause):
			case <-v.life.Done():
			}
		} else {
			s.run()
		}
		v.update(func() {
			needed = v.needsStageLocked()
			v.stage, v.staging = nil, needed
		})
	}
}

// awaitStage returns nil if the browser cannot be reached.
func (v *Viewer) awaitStage(ctx context.Context) (s *stage) {
	v.await(ctx, func() bool {
		if v.stage != nil && v.stage.Err() == nil {
			s = v.stage
		}
		return s != nil || v.unreachable
	})
	return s
}

func (v *Viewer) openStage() (*stage, error) {
	ctx, cancel := context.WithTimeout(v.life, browserTimeout)
	defer cancel()
	conn, err := v.options.Dial(ctx)
	if err != nil {
		return nil, err
	}
	s := &stage{
		ByID: cdp.ByID{Conn: conn}, v: v, inspectNow: make(chan struct{}, 1),
		sessions: map[string]*cdp.Session{}, guard: guard{documents: map[string]watched{}},
	}
	s.undisturbed, s.disturb = context.WithCancelCause(context.Background())
	browser := conn.Browser()
	on(s, browser, cdptarget.AttachedToTarget.Method, s.adoptLocked)
	on(s, browser, cdptarget.TargetInfoChanged.Method, func(e *attachment) { s.describeTabLocked(e.Target) })
	on(s, browser, cdptarget.DetachedFromTarget.Method, func(*struct{}) { s.dropClosedLocked() })
	browser.Post(cdptarget.SetDiscoverTargets.Method, params{"discover": true, "filter": only("page")})
	if err := browser.Call(ctx, cdptarget.SetAutoAttach.Method, autoAttach("page", false), nil); err != nil {
		conn.Close()
		return nil, err
	}
	v.update(func() {
		s.listed = true
		s.followAgentLocked()
	})
	return s, nil
}

func only(targetType string) []params { return []params{{"type": targetType}} }

func autoAttach(targetType string, wait bool) params {
	return params{"autoAttach": true, "waitForDebuggerOnStart": wait, "flatten": true, "filter": only(targetType)}
}

// on handles an event as a change.
func on[E any](s *stage, session *cdp.Session, method string, handleLocked func(*E)) {
	cdp.OnAs(session, method, func(event *E) { s.v.update(func() { handleLocked(event) }) })
}

// run returns when the stage is closed, or no longer needed.
func (s *stage) run() {
	ctx, cancel := context.WithCancel(s.v.life)
	defer cancel()
	go func() {
		defer contain.Panic()
		defer cancel()
		s.inspect(ctx)
	}()
	s.v.await(ctx, func() bool {
		if !s.v.needsStageLocked() {
			s.v.stage = nil // A handoff that begins now must not be given this one.
		}
		return s.v.stage == nil
	})
	s.Close()
	s.enterSecrets() // If the connection was lost in a handoff.
}

// close returns once the browser has undone what the stage set, which must not overtake what the agent sets next.
func (s *stage) close() {
	ctx, cancel := context.WithTimeout(s.v.life, briefTimeout)
	defer cancel()
	_ = s.Call(ctx, "", cdptarget.SetAutoAttach.Method, params{"autoAttach": false, "waitForDebuggerOnStart": false, "flatten": true}, nil)
	s.Close()
}

// attachment has the fields of Target.attachedToTarget and Target.targetInfoChanged.
type attachment struct {
	Session cdptarget.SessionID `json:"sessionId"`
	Target  targetInfo          `json:"targetInfo"`
}

func (s *stage) adoptLocked(e *attachment) {
	session := s.Session(e.Session)
	// After the set-up, so that a new tab's first dialog or challenge is seen.
	defer session.Post("Runtime.runIfWaitingForDebugger", nil)
	maps.DeleteFunc(s.sessions, func(_ string, held *cdp.Session) bool { return held.Err() != nil })
	if s.sessions[e.Target.ID] != nil {
		return
	}
	s.sessions[e.Target.ID] = session
	on(s, session, cdptarget.AttachedToTarget.Method, s.adoptLocked)
	on(s, session, "Runtime.bindingCalled", s.guard.recordLocked)
	s.watchPromptsLocked(session, e.Target.ID)
	session.Post("Page.enable", nil)
	if s.controlled {
		intercept(session)
	}
	if e.Target.isTab() {
		s.addTabLocked(e.Target, session)
	}
}

// syncLocked brings the browser in line with who watches and who has control.
func (s *stage) syncLocked() {
	control := &s.v.control
	if control.ending {
		return
	}
	if !s.controlled && control.screen != (Screen{}) {
		s.controlled = true
		// Not before: the first connection to let a popup run does so for all, and the agent's has rules to set first.
		s.Browser().Post(cdptarget.SetAutoAttach.Method, autoAttach("page", true))
		for _, session := range s.sessions {
			intercept(session)
		}
	}
	if s.shown != nil && s.controlled {
		s.shown.fitLocked(control.screen)
	}
	s.castLocked()
}

// Attach implements secret.Browser. A session lasts as long as the stage, because its bindings and worlds end with it.
func (s *stage) Attach(ctx context.Context, target string) (session string, err error) {
	held := func() *cdp.Session { return s.sessions[target] }
	if session := read(s.v, held); session == nil || session.Err() != nil {
		// The event that comes before the answer sets the session up.
		if _, err := s.ByID.Attach(ctx, target); err != nil {
			return "", err
		}
	}
	if session := read(s.v, held); session != nil {
		return string(session.ID()), nil
	}
	return "", cdp.ErrDetached
}

func (s *stage) describeLocked(state *State) {
	for _, t := range s.tabs {
		if len(state.Tabs) < maxListedTabs || t == s.shown {
			state.Tabs = append(state.Tabs, Tab{ID: t.ID, Title: clip(t.Title, 200), URL: clip(t.URL, 2048), Shown: t == s.shown, Loading: t.loading})
		}
	}
	state.Trouble = s.trouble
	if state.Control == "you" {
		state.Focus = s.focus
	}
	// Only a dialog holds the page for those who watch.
	if i := slices.IndexFunc(s.questions, func(q *question) bool {
		return state.Control == "you" || q.isDialog() && q.target == s.frontLocked().ID
	}); i >= 0 {
		state.Question = new(s.questions[i].Question)
	}
}

// pageContext is for waiting on a page. It ends with errAsked if that opens a question instead of answering.
func (s *stage) pageContext(limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(read(s.v, func() context.Context { return s.undisturbed }), limit)
}

const (
	inspectInterval = 500 * time.Millisecond
	// troubleAfter is how long the browser or a page may be silent before people are told.
	troubleAfter = 3 * time.Second
)

// inspect learns what no event tells: titles, the focus, an open list, and whether anything answers at all.
func (s *stage) inspect(ctx context.Context) {
	ticks := time.NewTicker(inspectInterval)
	defer ticks.Stop()
	for {
		trouble := cmp.Or(s.inspectBrowser(ctx), s.inspectPage())
		s.v.update(func() { s.trouble = trouble })
		s.checkCast(ctx)
		s.checkFit()
		select {
		case <-ticks.C:
		case <-s.inspectNow:
		case <-s.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

func (s *stage) inspectSoon() {
	select {
	case s.inspectNow <- struct{}{}:
	default:
	}
}

func (s *stage) inspectBrowser(ctx context.Context) (trouble string) {
	ctx, cancel := context.WithTimeout(ctx, troubleAfter)
	defer cancel()
	var listed struct {
		Targets []targetInfo `json:"targetInfos"`
	}
	if err := s.Call(ctx, "", cdptarget.GetTargets.Method, params{"filter": only("page")}, &listed); err != nil {
		s.v.update(func() { s.trouble = "browser" })
		return "browser"
	}
	s.v.update(func() {
		for _, info := range listed.Targets {
			if t := s.tabLocked(info.ID); t != nil {
				t.Title = info.Title // An address is left to the events, which this answer may be older than.
			}
		}
	})
	return ""
}

func (s *stage) inspectPage() (trouble string) {
	ctx, cancel := s.pageContext(troubleAfter)
	defer cancel()
	s.v.mu.Lock()
	t, held, asking := s.shown, s.controlled && !s.v.control.ending, len(s.questions) > 0
	crashed := t != nil && t.crashed
	s.v.mu.Unlock()
	var err error
	switch {
	case crashed:
		return "crashed"
	case t == nil || asking:
	case held:
		err = s.inspectFocus(ctx, t)
	default:
		err = t.session.Call(ctx, "Page.getFrameTree", nil, nil)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "page"
	}
	return ""
}
