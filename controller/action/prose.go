package action

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxModelChars bounds the page content of a reply that has no limit of its own.
const maxModelChars = 16_000

// prose is a reply in words, with what a page supplied kept apart from what we say.
type prose struct {
	passages []passage
}

type passage struct {
	lines    []string
	fromPage bool
}

// say adds a line of our own. Nothing in it may come from a page.
func (p *prose) say(format string, args ...any) { p.add(false, fmt.Sprintf(format, args...)) }

// quote adds a line that holds page content. A blank one is dropped.
func (p *prose) quote(format string, args ...any) { p.add(true, fmt.Sprintf(format, args...)) }

func (p *prose) add(fromPage bool, line string) {
	if strings.TrimSpace(line) == "" {
		return
	}
	if n := len(p.passages); n == 0 || p.passages[n-1].fromPage != fromPage {
		p.passages = append(p.passages, passage{fromPage: fromPage})
	}
	last := &p.passages[len(p.passages)-1]
	last.lines = append(last.lines, strings.TrimRight(line, "\n"))
}

// fields says each known field of a struct that holds no page content, one to a line.
func (p *prose) fields(pointer any) {
	value := reflect.ValueOf(pointer).Elem()
	for _, field := range FieldsOf(value.Type()) {
		inner := value.FieldByIndex(field.index)
		switch text, isText := reflect.Indirect(inner), reflect.Indirect(inner).Kind() == reflect.String; {
		case inner.IsZero() && inner.Kind() != reflect.Bool:
		case isText:
			p.say("%s: %s", field.Name, text.String())
		default:
			p.say("%s: %s", field.Name, compactJSON(inner.Interface()))
		}
	}
}

// quoteEach counts items and quotes one to a line.
func quoteEach[T any](p *prose, noun string, items []T, omit ...string) {
	p.say("%d %s", len(items), noun)
	for _, item := range items {
		p.quote("%s", inline(item, omit...))
	}
}

// inline writes the fields of a struct that are set as name=value pairs.
func inline(item any, omit ...string) string {
	value := reflect.ValueOf(item)
	var pairs []string
	for _, field := range FieldsOf(value.Type()) {
		if inner := value.FieldByIndex(field.index); !inner.IsZero() && !slices.Contains(omit, field.Name) {
			pairs = append(pairs, field.Name+"="+compactJSON(inner.Interface()))
		}
	}
	return strings.Join(pairs, " ")
}

func compactJSON(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // This package's types always marshal.
	return strings.TrimSuffix(out.String(), "\n")
}

func (p *prose) notes(notes []string) {
	for _, note := range notes {
		p.say("Note: %s", note)
	}
}

func (p *prose) route(route Route) {
	if route.Target != "" {
		p.say("[%s]", strings.ReplaceAll(inline(route), `"`, ""))
	}
}

// forModel fences page content with a marker made after the page has spoken, so that no page can close the fence.
// A budget above zero bounds the characters of page content.
func (p *prose) forModel(budget int) string {
	marker, bounded := rand.Text()[:12], budget > 0
	var out []string
	for _, passage := range p.passages {
		text := strings.Join(passage.lines, "\n")
		if !passage.fromPage {
			out = append(out, text)
			continue
		}
		kept := text
		if bounded {
			// What follows a long passage, such as a dialog's message, must still be seen.
			kept = fmt.Sprintf("%.*s", max(budget, 500), text)
			budget -= utf8.RuneCountInString(kept)
		}
		out = append(out, "<<<UNTRUSTED PAGE CONTENT "+marker+">>>", kept, "<<<END "+marker+">>>")
		if len(kept) < len(text) {
			out = append(out, fmt.Sprintf("Cut after %d characters. Ask for less.", maxModelChars))
		}
	}
	return strings.Join(out, "\n")
}

// forTerminal shows control characters as escapes, so that a terminal does not obey them.
func (p *prose) forTerminal() string {
	var out strings.Builder
	for _, passage := range p.passages {
		for _, line := range passage.lines {
			for _, r := range line {
				if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
					fmt.Fprintf(&out, `\u%04x`, r)
				} else {
					out.WriteRune(r)
				}
			}
			out.WriteByte('\n')
		}
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func (r Result) prose() *prose {
	var p prose
	if r.Reply != nil {
		r.Reply.describe(&p)
	}
	p.notes(r.Notes)
	return &p
}

// Text is the result as a model should be given it, with page content marked as untrusted.
func (r Result) Text() string {
	p := r.prose()
	p.route(r.Route)
	switch r.Reply.(type) {
	case *SnapshotReply, *TextReply:
		return p.forModel(0) // maxChars has bounded these, and a second cut would lose the way to go on.
	default:
		return p.forModel(maxModelChars)
	}
}

// Terminal is the result for a person to read. It leaves out the route.
func (r Result) Terminal() string { return r.prose().forTerminal() }

func (e *Error) prose() *prose {
	var p prose
	p.say("%s", e.Message)
	p.quote("%s", e.PageText)
	p.notes(e.Notes)
	return &p
}

// Text is the error as a model should be given it, with page content marked as untrusted.
func (e *Error) Text() string {
	p := e.prose()
	p.route(e.Route)
	return fmt.Sprintf("Error (%s): %s", e.Code, p.forModel(maxModelChars))
}

// Terminal is the error for a person to read.
func (e *Error) Terminal() string { return e.prose().forTerminal() }
