//go:build soak && linux

package soak

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func (s *site) servePayment(_ http.ResponseWriter, r *http.Request) {
	task := r.FormValue("task")
	if _, allowed := s.approved.Load(task); !allowed {
		s.verdict.fail(approval, "the site saw the payment of %s", task)
	}
	s.record(r, nil)
}

// pay has a write held, which a person then allows, denies or leaves to be withdrawn with its tab.
func (c *caller) pay(v *visit) error {
	return c.payAndAnswer(v, []action.Answer{action.AllowOnce, action.AllowOnce, action.Deny, ""}[c.random.IntN(4)])
}

func (c *caller) payAndAnswer(v *visit, answer action.Answer) (err error) {
	opened, err := do[*action.OpenReply](c.limited, "", action.Open{URL: siteURL + "/shop?task=" + v.task})
	defer func() { err = errors.Join(err, c.limited.closeTabs()) }()
	if err != nil {
		return err
	}
	clicked, err := do[pageReply](c.limited, opened.TargetID, action.Click{Ref: `button "Pay"`})
	if err != nil {
		return err
	}
	if clicked.Page().Stopped() != action.AwaitingApproval {
		return fmt.Errorf("the payment was not held: %+v", clicked.Page().WriteReport)
	}
	// Meanwhile a fault may strike.
	time.Sleep(time.Duration(c.random.IntN(1500)) * time.Millisecond)
	if answer == "" {
		return nil
	}
	if err := c.world.answer(v.task, answer); err != nil {
		return err
	}
	waited, err := do[pageReply](c.limited, opened.TargetID, action.Wait{Approval: true})
	if err != nil {
		return err
	}
	for _, write := range waited.Page().Writes {
		switch {
		case answer == action.Deny && write.State == action.Denied:
			return nil
		case answer == action.AllowOnce && write.Status == http.StatusOK:
			c.claims = append(c.claims, claim{v.task, hashOf(nil), nil})
			return nil
		}
	}
	return fmt.Errorf("after the answer %q, the payment is %+v", answer, waited.Page().Writes)
}

// answer is the person, who finds the question by what it would send.
func (w *world) answer(task string, answer action.Answer) error {
	questions, err := w.questions()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(questions, func(q action.Approval) bool {
		return slices.Contains(q.Fields, action.SentField{Name: "?task", Value: task})
	})
	if i < 0 {
		return fmt.Errorf("nobody is asked about %s", task)
	}
	if questions[i].Session != markPattern.FindString(task) {
		w.verdict.fail(isolation, "the payment of %s is put as that of %s", task, questions[i].Session)
	}
	if answer == action.AllowOnce {
		w.site.approved.Store(task, true)
	}
	return w.operator.act("", action.AnswerApproval{ID: questions[i].ID, Answer: answer})
}

func (w *world) questions() ([]action.Approval, error) {
	reply, err := do[*action.ApprovalsReply](w.operator, "", action.Approvals{})
	if err != nil {
		return nil, err
	}
	for _, question := range reply.Approvals {
		_ = os.Remove(question.PicturePath) // They would fill the scratch disk.
	}
	return reply.Approvals, nil
}

// checkNoQuestions runs when no browser does.
func (w *world) checkNoQuestions(limit time.Duration) {
	err := within(limit, func() error {
		open, err := w.questions()
		if len(open) > 0 {
			return fmt.Errorf("%d, first: %s", len(open), open[0].Text())
		}
		return err
	})
	if err != nil {
		w.verdict.fail(withdrawn, "%v", err)
	}
}
