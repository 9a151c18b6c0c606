package action

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// builtInProfile is config.DefaultProfile.
const builtInProfile = "openclaw"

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
		describeWithWrites(r.Reply, &p)
	}
	p.notes(r.Notes)
	return &p
}

// Text is the result as a model should be given it, with page content marked as untrusted. It has at most 16,000
// characters, unless maxChars allowed more than a model gets by default.
func (r Result) Text() string {
	p, route := r.prose(), r.Route
	// A model pays for this line after each action, so there the usual profile goes without saying.
	if about, ok := r.Reply.(interface{ Page() *PageReply }); ok && about.Page().Changes != nil && route.Profile == builtInProfile {
		route.Profile = ""
	}
	p.route(route)
	return p.forModel(textLimit(r.Reply))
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
	lead := fmt.Sprintf("Error (%s): ", e.Code)
	return lead + p.forModel(modelChars-len(lead))
}

// Terminal is the error for a person to read.
func (e *Error) Terminal() string { return e.prose().forTerminal() }
