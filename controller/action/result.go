package action

import (
	"encoding/json"
	"reflect"
)

// Reply is a pointer to one of this package's reply types, such as *[SnapshotReply]. [Spec.Reply] says which.
//
// A reply has no field named ok, target, profile, node or notes: [Result] adds those to its JSON.
type Reply interface {
	describe(*prose)
}

// Route names the browser that served a request.
type Route struct {
	Target  Target `json:"target,omitempty"`
	Profile string `json:"profile,omitempty"`
	Node    string `json:"node,omitempty"`
}

// Result is the outcome of an action that gave a reply. Its JSON is one flat object, as the HTTP API returns it.
type Result struct {
	Route
	// Notes tell the caller what else it should know, such as that its sandbox was replaced. They hold no page text.
	Notes []string
	Reply Reply
}

type resultHead struct {
	OK bool `json:"ok"`
	Route
	Notes []string `json:"notes,omitempty"`
}

// Failure is set for a reply that reports a failure of its own: a batch whose step failed, an action that an open
// dialog kept from running, one whose write has not been sent, or a doctor's failed check.
func (r Result) Failure() Code {
	if reply, canFail := r.Reply.(interface{ failure() Code }); canFail {
		return reply.failure()
	}
	return ""
}

// OK reports whether there is no [Result.Failure].
func (r Result) OK() bool { return r.Failure() == "" }

// MarshalJSON implements [json.Marshaler].
func (r Result) MarshalJSON() ([]byte, error) {
	// On OpenClaw's routes, ok is true for every answer about a page, whose other fields say what became of the action.
	about, aboutPage := r.Reply.(interface{ Page() *PageReply })
	aboutPage = aboutPage && about.Page().Stopped() == ""
	return joinObjects(resultHead{aboutPage || r.OK(), r.Route, r.Notes}, r.Reply)
}

// DecodeResult reads the JSON of a [Result] of this action.
func (s *Spec) DecodeResult(data []byte) (Result, error) {
	var head resultHead
	if err := json.Unmarshal(data, &head); err != nil {
		return Result{}, err
	}
	reply := reflect.New(s.Reply).Interface().(Reply)
	if err := json.Unmarshal(data, reply); err != nil {
		return Result{}, err
	}
	return Result{Route: head.Route, Notes: head.Notes, Reply: reply}, nil
}

// Files points at the paths of the files that the action produced, wherever they are in the reply.
func (r Result) Files() []*string {
	var paths []*string
	walkStructs(reflect.ValueOf(r.Reply), func(value reflect.Value) {
		for _, field := range FieldsOf(value.Type()) {
			if path := value.FieldByIndex(field.index); field.file && path.String() != "" {
				paths = append(paths, path.Addr().Interface().(*string))
			}
		}
	})
	return paths
}

// Downloads points at the downloads in the reply, whose paths are among [Result.Files].
func (r Result) Downloads() []*DownloadedFile {
	var downloads []*DownloadedFile
	walkStructs(reflect.ValueOf(r.Reply), func(value reflect.Value) {
		if download, ok := value.Addr().Interface().(*DownloadedFile); ok && download.Path != "" {
			downloads = append(downloads, download)
		}
	})
	return downloads
}

// Image returns the path of the picture that a model should be shown with this result, if there is one.
func (r Result) Image() string {
	if reply, ok := r.Reply.(interface{ image() string }); ok {
		return reply.image()
	}
	return ""
}
