package node

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// A node has no person of its own. Its gateway follows its questions, puts each to its own queue, and sends the answer back.

const (
	questionsPath = "/questions"
	// limitedPrefix goes before the action of a caller with permissions. A node of a release that would not enforce
	// those has no such action.
	limitedPrefix = "limited:"

	maxQuestionBytes = 32 << 20
	// questionsTimeout bounds one poll.
	questionsTimeout = time.Minute
)

// nodeQuestions answers a poll, which names the questions that the gateway has.
type nodeQuestions struct {
	Open []string `json:"open"`
	// New is one that the gateway lacks.
	New     *action.Approval `json:"new,omitempty"`
	Picture []byte           `json:"picture,omitempty"`
}

func routeQuestions(mux *http.ServeMux, questions *approvals.Queue) {
	mux.HandleFunc("GET "+questionsPath, func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), questionsTimeout)
		defer cancel()
		known := strings.FieldsFunc(r.URL.Query().Get("known"), func(c rune) bool { return c == ',' })
		var answer nodeQuestions
		questions.Await(ctx, func(open []action.Approval) bool {
			answer = nodeQuestions{}
			for _, q := range open {
				if answer.Open = append(answer.Open, q.ID); answer.New == nil && !slices.Contains(known, q.ID) {
					answer.New, answer.Picture = &q, q.Picture
				}
			}
			return answer.New != nil || len(open) != len(known)
		})
		_ = json.NewEncoder(w).Encode(answer)
	})
	mux.HandleFunc("POST "+questionsPath+"/{id}", func(_ http.ResponseWriter, r *http.Request) {
		var decision approvals.Decision
		if json.NewDecoder(io.LimitReader(r.Body, maxSmallJSON)).Decode(&decision) == nil {
			questions.Decide(r.PathValue("id"), decision)
		}
	})
}

// followQuestions runs from the first call that may raise one until the link ends.
func (l *link) followQuestions(questions *approvals.Queue) {
	defer contain.Panic()
	ctx, withdraw := l.conn.life, map[string]context.CancelFunc{}
	defer l.close() // Or later questions would reach nobody.
	for {
		var known []string
		for id := range withdraw {
			known = append(known, id)
		}
		body, err := l.request(ctx, http.MethodGet, questionsPath+"?known="+strings.Join(known, ","), nil)
		if err != nil {
			return
		}
		var answer nodeQuestions
		err = json.NewDecoder(io.LimitReader(body, maxQuestionBytes)).Decode(&answer)
		body.Close()
		if err != nil || len(withdraw) > maxFiles || answer.New != nil && (plainWord(answer.New.ID) == "" || withdraw[answer.New.ID] != nil) {
			return
		}
		for _, id := range known {
			if !slices.Contains(answer.Open, id) {
				withdraw[id]()
				delete(withdraw, id)
			}
		}
		if question := answer.New; question != nil {
			asking, cancel := context.WithCancel(ctx)
			withdraw[question.ID], question.Picture, question.PicturePath = cancel, answer.Picture, ""
			go func() {
				defer contain.Panic()
				decision, _ := json.Marshal(questions.Ask(asking, *question)) // It is plain data.
				if body, err := l.request(ctx, http.MethodPost, questionsPath+"/"+question.ID, bytes.NewReader(decision)); err == nil {
					body.Close()
				}
			}()
		}
	}
}
