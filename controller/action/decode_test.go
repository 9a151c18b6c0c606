package action_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func TestSlipsWithOneMeaningAreAccepted(t *testing.T) {
	click := action.Request{Params: action.Click{Ref: "e5"}}
	for call, want := range map[string]action.Request{
		`{"action":"act","kind":"click","ref":"e5"}`:                                                    click,
		`{"action":"act","request":{"kind":"click","ref":"@e5"}}`:                                       click,
		`{"action":"act","kind":"","ref":"","request":"{\"kind\":\"click\",\"ref\":\"[ref=e5]\"}"}`:     click,
		`{"action":"click","ref":"ref=e5"}`:                                                             click,
		`{"action":"act","kind":"click","ref":"e5","delayMs":"","x":0,"paths":[],"url":"","node":null}`: click,
		`{"action":"act","kind":"click","ref":"e5","button":"Right","modifiers":"shift","doubleClick":"true","timeoutMs":"900"}`: {
			TimeoutMs: 900, Params: action.Click{Ref: "e5", Button: "right", Modifiers: []string{"Shift"}, DoubleClick: true},
		},
		`{"action":"act","kind":"type","ref":"e1","text":""}`:   {Params: action.Type{Ref: "e1"}},
		`{"action":"act","kind":"type","ref":"e1","text":1.50}`: {Params: action.Type{Ref: "e1", Text: "1.50"}},
		`{"action":"act","kind":"clickCoords","x":0,"y":"2.5"}`: {Params: action.ClickCoords{Y: 2.5}},
		`{"action":"act","kind":"select","ref":"e1","values":"[none]"}`: {
			Params: action.Select{Ref: "e1", Values: []string{"[none]"}},
		},
		`{"action":"act","kind":"fill","fields":"[{\"ref\":\"@e1\",\"value\":true}]"}`: {
			Params: action.Fill{Fields: []action.FillField{{Ref: "e1", Value: "true"}}},
		},
		`{"action":"open","targetUrl":"http://a.test/","url":""}`: {Params: action.Open{URL: "http://a.test/"}},
		`{"action":"navigate","url":"http://a.test/"}`:            {Params: action.Navigate{URL: "http://a.test/"}},
		`{"action":"screenshot","fullpage":true}`:                 {Params: action.Screenshot{}, Ignored: []string{"fullpage"}},
	} {
		want.ForModel = true
		got, err := action.DecodeToolCall([]byte(call))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, difference (-want +got):\n%s", call, err, diff)
		}
	}
}

func nestedBatch(depth int) string {
	return strings.Repeat(`{"kind":"batch","actions":[`, depth) + `{"kind":"press","key":"a"}` + strings.Repeat(`]}`, depth)
}

func TestBadInputNamesTheFieldAndWhatIsAllowed(t *testing.T) {
	manySteps := `{"kind":"batch","actions":[` + strings.Repeat(`{"kind":"close"},`, action.MaxBatchSteps) + `{"kind":"close"}]}`
	for _, test := range []struct {
		act  string
		code action.Code
		want string
	}{
		{`{}`, action.KindRequired, "kind must be one of: close, back"},
		{`[]`, action.InvalidRequest, "must be a JSON object"},
		{`{"kind":"click"} x`, action.InvalidRequest, "not valid JSON"},
		{`{"kind":"click"}`, action.InvalidRequest, "ref or selector is required"},
		{`{"kind":"click","ref":"e1","button":"top"}`, action.InvalidRequest, "button must be one of: left, right, middle"},
		{`{"kind":"click","ref":"e1","delayMs":5001}`, action.InvalidRequest, "delayMs must be a number from 0 up to 5000"},
		{`{"kind":"click","ref":"e1","delayMs":"NaN"}`, action.InvalidRequest, "delayMs must be a number"},
		{`{"kind":"click","ref":"e1","target":"moon"}`, action.InvalidRequest, "target must be one of: sandbox, host, node"},
		{`{"kind":"type","ref":"e1"}`, action.InvalidRequest, "text is required"},
		{`{"kind":"press","key":"a","selector":"p"}`, action.SelectorUnsupported, "press takes no selector"},
		{`{"kind":"batch","actions":[{"kind":"fill","fields":[{"value":1}]}]}`, action.InvalidRequest, "actions[0].fields[0].ref is required"},
		{`{"kind":"batch","actions":[{"kind":"close","target":"host"}]}`, action.InvalidRequest, "belong on the batch"},
		{nestedBatch(action.MaxBatchDepth + 1), action.InvalidRequest, "nest at most 5 deep"},
		{manySteps, action.InvalidRequest, "at most 100 actions"},
		{strings.Repeat(" ", action.MaxRequestBytes+1), action.TooLarge, "over 1048576 bytes"},
	} {
		_, err := action.DecodeAct([]byte(test.act))
		if !errors.Is(err, test.code) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.80s: got %v, want %s with %q", test.act, err, test.code, test.want)
		}
	}
	if _, err := action.DecodeAct([]byte(nestedBatch(action.MaxBatchDepth))); err != nil {
		t.Errorf("a batch at the limit: %v", err)
	}
}

func TestCheckTakesGoValuesWithoutChangingThem(t *testing.T) {
	fields := []action.FillField{{Ref: "@e1"}}
	checked, err := action.Request{Params: &action.Fill{Fields: fields}}.Check()
	if err != nil || checked.Params.(action.Fill).Fields[0].Ref != "e1" || fields[0].Ref != "@e1" {
		t.Errorf("got %+v and %v; the caller now holds %+v", checked, err, fields)
	}
	cycle := make([]action.Step, 1)
	cycle[0].Params = action.Batch{Actions: cycle}
	type foreign struct{ action.Click }
	for _, params := range []action.Params{nil, (*action.Click)(nil), foreign{}, cycle[0].Params} {
		if _, err := (action.Request{Params: params}).Check(); !errors.Is(err, action.InvalidRequest) {
			t.Errorf("%T: got %v", params, err)
		}
	}
}

func TestTimeoutStaysWithinTheActionsBounds(t *testing.T) {
	for given, want := range map[int]time.Duration{0: 8 * time.Second, 1: 500 * time.Millisecond, 1e9: time.Minute} {
		if got := (action.Request{TimeoutMs: given, Params: action.Click{}}).Timeout(); got != want {
			t.Errorf("timeoutMs %d gives %v, want %v", given, got, want)
		}
	}
}

func TestScriptIsFoundInWaitsAndNestedBatches(t *testing.T) {
	for act, want := range map[string]bool{
		`{"kind":"wait","text":"a"}`: false,
		`{"kind":"wait","fn":"1"}`:   true,
		`{"kind":"batch","actions":[{"kind":"close"},{"kind":"batch","actions":[{"kind":"evaluate","fn":"1"}]}]}`: true,
	} {
		request, err := action.DecodeAct([]byte(act))
		if err != nil || request.Traits().RunsScript != want {
			t.Errorf("%s: want %v, error %v", act, want, err)
		}
	}
}

// Whatever decodes must survive the trip to the service and on to a node.
func FuzzDecodeToolCall(f *testing.F) {
	f.Add(`{"action":"act","request":` + nestedBatch(2) + `}`)
	f.Add(`{"action":"act","kind":"fill","fields":[{"ref":"@e1","value":3}],"targetId":"t1"}`)
	f.Add(`{"action":"snapshot","snapshotFormat":"aria","limit":"5"}`)
	f.Add(`{"action":"dialog","accept":false}`)
	f.Fuzz(func(t *testing.T, call string) {
		request, err := action.DecodeToolCall([]byte(call))
		if err != nil {
			if _, typed := errors.AsType[*action.Error](err); !typed {
				t.Fatalf("untyped error %v", err)
			}
			return
		}
		encoded, err := request.Encode()
		if err != nil || !json.Valid(encoded) {
			t.Fatalf("encoded as %s: %v", encoded, err)
		}
		again, err := action.Decode(request.Spec().Name, encoded)
		if twice, _ := again.Encode(); err != nil || string(twice) != string(encoded) {
			t.Fatalf("%s came back as %s: %v", encoded, twice, err)
		}
	})
}
