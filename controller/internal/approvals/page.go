package approvals

import (
	"crypto/subtle"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
	"sync"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	// Prefix is where the queue's handler must be mounted.
	Prefix = "/approve/"
	// linkMark lets a link be known by its path, under whatever name a reverse proxy gives the listener.
	linkMark = "sbq1-"
)

//go:embed page.html
var pageSource string

var page = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pageSource)) })

type pageData struct {
	*action.Approval
	Image template.URL
	// Outcome is shown in place of the question.
	Outcome string
}

// IsLink reports whether a URL is that of a question. No page may be let to reach one.
func IsLink(address string) bool { return strings.Contains(address, Prefix+linkMark) }

// ServeHTTP shows a question to whoever has its link, and takes the answer. Looking changes nothing, so a messenger's
// preview does no harm.
func (queue *Queue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Cache-Control", "no-store")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; img-src data:; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'")
	r.Body = http.MaxBytesReader(w, r.Body, 1<<10)
	status, data := queue.respond(r, queue.find(strings.TrimPrefix(r.URL.Path, Prefix)))
	w.WriteHeader(status)
	_ = page().Execute(w, data) // A client that has left cannot be told.
}

func (queue *Queue) respond(r *http.Request, q *question) (int, pageData) {
	gone := pageData{Outcome: "This request no longer waits. It has been answered, has expired, or was given up by its page."}
	if q == nil {
		return http.StatusGone, gone
	}
	if r.Method != http.MethodPost {
		data := pageData{Approval: &q.Approval}
		if len(q.Picture) > 0 {
			data.Image = template.URL("data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(q.Picture))
		}
		return http.StatusOK, data
	}
	answer := action.Answer(r.PostFormValue("answer"))
	outcome, known := map[action.Answer]string{
		action.AllowOnce: "Allowed once.",
		action.AllowSite: "Allowed. This session may now write to " + q.Site + " without asking.",
		action.Deny:      "Denied. Nothing was sent.",
	}[answer]
	switch {
	case !known || new(http.CrossOriginProtection).Check(r) != nil:
		return http.StatusForbidden, pageData{Outcome: "That was no answer from this page. Open the link again."}
	case queue.Answer(q.ID, answer, "link") != nil:
		return http.StatusGone, gone
	}
	return http.StatusOK, pageData{Outcome: outcome}
}

func (queue *Queue) find(secret string) *question {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	for _, q := range queue.questions {
		if subtle.ConstantTimeCompare([]byte(secret), []byte(q.secret)) == 1 {
			return q
		}
	}
	return nil
}
