package dom

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	changesChars = 3_000
	// arrivalChars bounds the snapshot that a result gives of a new page.
	arrivalChars = 6_000
	maxReaders   = 8
	// In a larger page, a snapshot leaves it to the next action to note how the page stands.
	maxEagerElements = 4_000
)

// Reader is what one caller has been told of a tab. Its methods have the same rule as those of [Page].
type Reader struct {
	page    *Page
	lastUse time.Time
	// actedAt is when the tab's last action began, whoever asked for it.
	actedAt time.Time
	// told is the page as of its last result. outdated means that it has had a snapshot since.
	told     *pageView
	outdated bool

	// Its last snapshot: the options, the lines that it listed and, if that was cheap to know, the whole page then.
	options action.Snapshot
	listed  *pageView
	whole   *pageView
	// lastPage is what its last lean snapshot of a whole page told it.
	lastPage knowledge
}

// Readers has the latest callers of one tab.
type Readers map[string]*Reader

// Of returns the record of a caller.
func (all Readers) Of(caller string, p *Page, actedAt time.Time) *Reader {
	if all[caller] == nil {
		if len(all) == maxReaders {
			delete(all, slices.MinFunc(slices.Collect(maps.Keys(all)), func(x, y string) int { return all[x].lastUse.Compare(all[y].lastUse) }))
		}
		all[caller] = &Reader{page: p}
	}
	all[caller].lastUse, all[caller].actedAt = time.Now(), actedAt
	return all[caller]
}

// look lists the page between actions. What the last one did is no tick, if no look has accounted for it yet.
func (r *Reader) look(ctx context.Context) (*pageView, error) {
	if r.actedAt.After(r.page.judgedAt) {
		return r.page.look(ctx, r.actedAt)
	}
	return r.page.look(ctx, time.Now())
}

// BeforeAction notes how the page stands, unless the reader's last result did. After a failure, the action's result
// gives the whole page.
func (r *Reader) BeforeAction(ctx context.Context) {
	if r.told != nil && !r.outdated {
		return
	}
	view, err := r.look(ctx)
	if err == nil && (r.listed == nil || r.listed.top == view.top) {
		r.told, r.outdated = view, false
	}
}

// Cause describes the action whose changes are asked for.
type Cause struct {
	Began time.Time
	// Entered are the texts that it put into fields.
	Entered []string
	// MovesFocus and MovesThings make the focus and the boxes of shapes news.
	MovesFocus, MovesThings bool
	// Unseen means that it may show things by style alone, in ways that only a walk finds.
	Unseen bool
	// Loads means that it asked for a page, as a caller does who starts afresh and knows no other.
	Loads bool
}

// Changes tells what differs from the reader's last result, or gives a snapshot if that is most of the page.
func (r *Reader) Changes(ctx context.Context, cause Cause) (*action.Changes, error) {
	if top := r.page.top; cause.Unseen && top != nil {
		top.tracked = nil
	}
	now, err := r.page.look(ctx, cause.Began)
	if err != nil {
		return nil, err
	}
	if r.told == nil || r.outdated || r.told.top != now.top {
		return r.arrive(ctx, now, cause)
	}
	d := compare(r.told.lines, now.lines, cause.MovesThings)
	changes := &action.Changes{Partial: now.partial, Entered: d.dropEchoes(cause.Entered)}
	var known []*line
	changes.Restless, known = d.dropRestless(now.restless)
	if chars, lines := d.newChars(); chars > changesChars && lines > len(now.lines)/2 {
		return r.arrive(ctx, now, cause)
	}
	if j := slices.IndexFunc(now.lines, func(l *line) bool { return l.ID != 0 && l.element() == now.focus }); j >= 0 && cause.MovesFocus && now.focus != r.told.focus && d.fates[j] == kept {
		d.after = slices.Clone(d.after)
		d.after[j], d.fates[j] = new(*d.after[j]), changed
		d.after[j].States = strings.Replace(d.after[j].States, " [active]", "", 1) + " [active]"
	}
	changes.Text, changes.Omitted = d.retell(changesChars)
	r.told = &pageView{top: now.top, lines: known, focus: now.focus}
	return changes, nil
}

func (r *Reader) arrive(ctx context.Context, now *pageView, cause Cause) (*action.Changes, error) {
	options := action.Snapshot{Mode: "lean", MaxChars: arrivalChars}
	if cause.Loads {
		r.lastPage.lines = nil
	} else if r.lastPage.lines != nil {
		options.MaxChars = leanChars // What repeats is folded after the walk, and gives the room back.
	}
	reply, o, err := r.page.snapshot(ctx, options, r.lastPage)
	if err != nil {
		return nil, err
	}
	r.remember(options, o)
	if r.told, r.whole, r.outdated = now, now, false; len(now.lines) == 0 {
		r.told = &pageView{} // What comes to an empty page is a new page.
	}
	return &action.Changes{Text: reply.Snapshot, Whole: true}, nil
}

func (r *Reader) remember(options action.Snapshot, o *outline) {
	partial := o.more || slices.ContainsFunc(o.lines, func(l *line) bool { return strings.Contains(l.States, " [folded]") })
	r.options, r.listed = options, &pageView{top: r.page.top, lines: o.lines, partial: partial}
	if isOfWholePage(options) && options.Mode == "lean" {
		r.lastPage = knowledge{o.told, o.advised}
	}
}

// isOfWholePage reports whether a snapshot's options leave nothing out on purpose.
func isOfWholePage(options action.Snapshot) bool {
	return options == action.Snapshot{Mode: options.Mode, MaxChars: options.MaxChars, Format: options.Format} && options.Mode != "efficient" && options.Format != "aria"
}

// Snapshot is [Page.Snapshot], which with Changes gives only what differs from the reader's last. compared is false if
// there was none to compare with. forModel says that the reader's actions tell their changes.
func (r *Reader) Snapshot(ctx context.Context, params action.Snapshot, forModel bool) (reply *action.SnapshotReply, compared bool, err error) {
	wantsChanges := params.Changes
	params.Changes = false
	if wantsChanges && isOfWholePage(params) && r.whole != nil {
		now, err := r.look(ctx)
		if err != nil {
			return nil, false, err
		}
		if before := r.whole; before.top == now.top {
			r.told, r.whole, r.outdated = now, now, false
			return changesReply(before, now, optionsOf(params).Budget), true, nil
		}
	}
	reply, o, err := r.page.snapshot(ctx, params, knowledge{})
	if err != nil {
		return nil, false, err
	}
	before, options := r.listed, r.options
	r.remember(params, o)
	if isOfWholePage(params) {
		r.whole, r.outdated = nil, true
		if wantsChanges || forModel && params.Mode == "lean" {
			r.noteWholeIfSmall(ctx)
		}
	}
	if options.MaxChars = params.MaxChars; !wantsChanges || before == nil || before.top != r.listed.top || options != params {
		return reply, false, nil
	}
	return changesReply(before, r.listed, optionsOf(params).Budget), true, nil
}

func (r *Reader) noteWholeIfSmall(ctx context.Context) {
	var elements int
	if top := r.page.top; top == nil || top.call(ctx, &elements, "countElements") != nil || elements > maxEagerElements {
		return
	}
	if now, err := r.look(ctx); err == nil && now.top == r.listed.top {
		r.told, r.whole, r.outdated = now, now, false
	}
}

func changesReply(before, now *pageView, budget int) *action.SnapshotReply {
	d := compare(before.lines, now.lines, false)
	restless, _ := d.dropRestless(now.restless)
	text, omitted := d.retell(budget - tailChars)
	lines := []string{text}
	if text == "" {
		lines[0] = "(no change)"
	}
	if omitted > 0 {
		lines = append(lines, fmt.Sprintf("%s %d more lines changed. Take a snapshot without changes.", cutMark, omitted))
	}
	if restless > 0 {
		lines = append(lines, fmt.Sprintf("(%d lines that change by themselves are left out)", restless))
	}
	if before.partial || now.partial {
		lines = append(lines, "(what was cut or folded was not compared)")
	}
	reply := &action.SnapshotReply{Format: "ai", Snapshot: strings.Join(lines, "\n"), Refs: map[string]action.RefInfo{}, Truncated: omitted > 0, Stats: &action.SnapshotStats{}}
	for j, l := range now.lines {
		if l.ID != 0 && d.fates[j] != kept && strings.Contains(text, "[ref="+l.element().ref()+"]") {
			if reply.Refs[l.element().ref()] = (action.RefInfo{Role: l.Role, Name: l.Name}); l.Control {
				reply.Stats.Interactive++
			}
		}
	}
	reply.Stats.Lines, reply.Stats.Chars, reply.Stats.Refs = strings.Count(reply.Snapshot, "\n")+1, utf8.RuneCountInString(reply.Snapshot), len(reply.Refs)
	return reply
}
