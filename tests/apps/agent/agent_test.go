package agent

import (
	"context"
	"io"
	"slices"
	"testing"
)

func TestEveryFormatGivesItsRefs(t *testing.T) {
	for _, c := range []struct {
		reply string
		want  Element
		ref   string
	}{
		{"- link \"Save\" [ref=e1]\n- button \"Save\" [ref=e2] [active]", Element{Roles: "button", Name: "save"}, "e2"},
		{"- textbox \"Name *\" [required, ref=e3]", Element{Roles: "textbox", Name: "Name*"}, "e3"},
		{"- 'link \"Note: one\" [ref=f1e4]':", Element{Roles: "link", Name: "Note: one"}, "f1e4"},
		{"uid=1_5 link \"\uf107 Deploy\" url=\"/\"", Element{Roles: "link", Name: "Deploy"}, "1_5"},
		{"- generic [ref=e6] clickable\n  - image\n  - StaticText \"Flows\"", Element{Name: "Flows"}, "e6"},
		{`      "- button \"Done\" [ref=e7]",`, Element{Roles: "button", Name: "Done"}, "e7"},
		{"- button \"Save\" [ref=e8]\n- text: Flows", Element{Name: "Flows"}, ""},
	} {
		if got := c.want.in(parse(c.reply)); got != c.ref {
			t.Errorf("got the ref %q, want %q, in\n%s", got, c.ref, c.reply)
		}
	}
}

// recording answers with its replies in turn, and keeps the calls.
type recording struct{ replies, calls []string }

func (*recording) Act(moves []Move) ([]Call, int) {
	return []Call{{Name: string(moves[0].Verb) + " " + moves[0].Ref}}, 1
}

func (*recording) Looks(Need) []Call { return []Call{{Name: "look"}} }

func (r *recording) Send(_ context.Context, call Call) (string, error) {
	r.calls = append(r.calls, call.Name)
	return r.replies[len(r.calls)-1], nil
}

func TestItLooksOnlyForWhatItLacksAndEarlyLooksAreFree(t *testing.T) {
	const first, second = "- link \"Next\" [ref=e1]\n- text: Total 1", "- link \"Next\" [ref=e2]\n- text: Total 7"
	next := Step{Verb: Click, On: Element{Roles: "link", Name: "Next"}, Leaves: true}
	tool := &recording{replies: []string{first, "ok", "Loading", second, "ok"}}
	answers, cost, err := Run(t.Context(), tool, []Step{{Verb: Open}, next, {Verb: Read, Text: `Total (\d)`}, next}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"open ", "click e1", "look", "look", "click e2"}; !slices.Equal(tool.calls, want) || !slices.Equal(answers, []string{"7"}) {
		t.Errorf("it called %q and read %q, want %q and 7", tool.calls, answers, want)
	}
	if want := len(first + "ok" + second + "ok"); cost.Calls != 4 || cost.Characters != want {
		t.Errorf("it cost %+v, want 4 calls and %d characters", cost, want)
	}
}
