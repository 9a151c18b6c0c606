package browser

import (
	"cmp"
	"context"
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chromedp/cdproto/runtime"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// A console event shows an object's first few members, and only names the objects among them. The rest is asked of the
// page when the console is read, so that logging costs an action nothing.

const maxValuesOfOneMessage = 64

//go:embed script/members.js
var membersScript string

// loggedValue is one piece of a console message: text, or an object with its members.
type loggedValue struct {
	text string
	// open and end surround the members.
	open, end string
	members   []member
	more      bool
	// object is set if the page has more to tell.
	object runtime.RemoteObjectID
}

type member struct {
	Name string `json:"name"`
	Text string `json:"text"`
	// isVague marks one that the event only named, or cut short.
	isVague bool
}

func (v loggedValue) String() string {
	var texts []string
	for _, m := range v.members {
		if v.end == "]" {
			texts = append(texts, m.Text)
		} else {
			texts = append(texts, m.Name+": "+m.Text)
		}
	}
	if v.more {
		texts = append(texts, "…")
	}
	return v.text + v.open + strings.Join(texts, ", ") + v.end
}

func joinValues(values []loggedValue) string {
	var text strings.Builder
	for _, v := range values {
		text.WriteString(v.String())
	}
	return text.String()
}

var specifier = regexp.MustCompile(`%[sdifoOc%]`)

// valuesOf applies the format in a console call's first argument, and drops its styling.
func valuesOf(args []*runtime.RemoteObject) (values []loggedValue) {
	if len(args) > 1 && args[0] != nil && args[0].Type == "string" {
		format := valueOf(args[0]).text
		for args = args[1:]; len(values) < maxValuesOfOneMessage; {
			at := specifier.FindStringIndex(format)
			if at == nil || len(args) == 0 && format[at[1]-1] != '%' {
				break
			}
			values = append(values, loggedValue{text: format[:at[0]]})
			switch format[at[1]-1] {
			case '%':
				values = append(values, loggedValue{text: "%"})
			case 'c':
				args = args[1:]
			default:
				values, args = append(values, valueOf(args[0])), args[1:]
			}
			format = format[at[1]:]
		}
		values = append(values, loggedValue{text: format})
	}
	for i, arg := range args {
		if i == maxValuesOfOneMessage {
			return append(values, loggedValue{text: " …"})
		}
		if len(values) > 0 {
			values = append(values, loggedValue{text: " "})
		}
		values = append(values, valueOf(arg))
	}
	return values
}

// valueOf reads a value as a console shows it, from what the event already holds.
func valueOf(value *runtime.RemoteObject) (v loggedValue) {
	switch {
	case value == nil:
		return v
	case value.Type == "string" && cdp.Decode(value.Value, &v.text) == nil:
		return v
	case value.Preview == nil || !slices.Contains([]string{"", "array", "typedarray", "map", "set", "proxy"}, string(value.Subtype)):
		return loggedValue{text: cmp.Or(value.Description, string(value.Value), string(value.Subtype), string(value.Type))}
	}
	v.open, v.end = "{", "}"
	if value.Subtype == "array" || value.Subtype == "typedarray" || value.Subtype == "set" || value.Description == "Proxy(Array)" {
		v.open, v.end = "[", "]"
	}
	if value.ClassName != "Object" && value.ClassName != "Array" {
		v.open = value.ClassName + " " + v.open
	}
	if value.Subtype == "map" || value.Subtype == "set" {
		v.more, v.object = true, value.ObjectID
		return v
	}
	v.more = value.Preview.Overflow
	for _, property := range value.Preview.Properties {
		if property == nil || value.Subtype == "typedarray" && !isIndex(property.Name) {
			continue
		}
		m := member{property.Name, cmp.Or(property.Value, string(property.Type)), property.Type == "object" && property.Subtype != "null" || property.Type == "function"}
		if property.Type == "string" {
			m.Text, m.isVague = "'"+property.Value+"'", strings.Contains(property.Value, "…")
		}
		v.members = append(v.members, m)
	}
	if v.more || slices.ContainsFunc(v.members, func(m member) bool { return m.isVague }) {
		v.object = value.ObjectID
	}
	return v
}

func isIndex(name string) bool {
	_, err := strconv.Atoi(name)
	return err == nil
}

// withMembers asks the page for all of the logged objects. What the event showed stays as it was then, though an object
// may have changed since.
func withMembers(ctx context.Context, s *cdp.Session, logged []loggedValue) []loggedValue {
	values := slices.Clone(logged)
	for i := range values {
		v := &values[i]
		if v.object == "" {
			continue
		}
		answer, err := cdp.Call(ctx, s, runtime.CallFunctionOn, runtime.CallFunctionOnParams{
			FunctionDeclaration: membersScript, ObjectID: v.object, Arguments: []*runtime.CallArgument{{Value: []byte(strconv.Itoa(maxMessageBytes))}},
			ReturnByValue: new(true), Silent: new(true),
		})
		var now struct {
			Members []member `json:"members"`
			More    bool     `json:"more"`
		}
		if err != nil || answer.ExceptionDetails != nil || answer.Result == nil || cdp.Decode(answer.Result.Value, &now) != nil {
			continue // Its page has gone.
		}
		shown := v.members
		v.members = slices.Clone(shown)
		for _, m := range now.Members {
			switch at := slices.IndexFunc(shown, func(old member) bool { return old.Name == m.Name }); {
			case at >= 0 && shown[at].isVague:
				v.members[at] = m
			case at < 0 && v.more:
				v.members = append(v.members, m)
			}
		}
		v.more = v.more && now.More
	}
	return values
}
