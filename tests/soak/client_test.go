//go:build soak && linux

package soak

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	// callTimeout is what each action is given. It counts once the browser runs.
	callTimeout = 8 * time.Second
	// startTimeout is what a sandbox is given to start.
	startTimeout = 30 * time.Second
	// recoveryTime is for any call that finds its browser hung or gone: the 25
	// seconds in which that is established, and a start.
	recoveryTime = 25*time.Second + startTimeout
	// slack covers a busy machine.
	slack = 15 * time.Second
)

// The connections are not kept, so that they do not count as the service's leftovers.
var web = &http.Client{Timeout: 2 * patience, Transport: &http.Transport{DisableKeepAlives: true}}

// client calls the service with one credential, and has each call judged.
type client struct {
	world *world
	who   string
	token string
	// route has the target and the profile of every action.
	route action.Request
	// onBegin, if set, runs once a call's clock has started.
	onBegin func()
}

// exchange returns an *action.Error if the service refused, and any other error
// if it did not answer.
func (c client) exchange(method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequest(method, "http://"+controlAddress+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusOK {
		return answer, err
	}
	failure := struct {
		Error  string      `json:"error"`
		Reason action.Code `json:"reason"`
	}{Error: response.Status}
	_ = json.Unmarshal(answer, &failure) // Any other body leaves no reason, which is a finding.
	return answer, &action.Error{Code: failure.Reason, Message: failure.Error}
}

// call is exchange, held to a time limit and to the other promises.
func (c client) call(method, path string, body []byte, allowed time.Duration) ([]byte, error) {
	began := time.Now()
	if c.onBegin != nil {
		c.onBegin()
	}
	answer, err := c.exchange(method, path, body)
	took, outage := time.Since(began), c.world.outageSince(began)
	name, _, _ := strings.Cut(strings.TrimPrefix(path, "/actions/"), "?")
	failure, answered := errors.AsType[*action.Error](err)
	if err != nil && !answered && outage == 0 {
		c.world.verdict.fail(cause, "%s of %s got no answer from a running service: %v", name, c.who, err)
	}
	c.world.verdict.judgeCall(c.who, name, took, allowed+outage, answer, failure)
	return answer, err
}

// pageReply is any reply about a page.
type pageReply interface {
	action.Reply
	Page() *action.PageReply
}

// do runs an action, on a tab if one is named.
func do[R action.Reply](c client, tab string, params action.Params) (reply R, err error) {
	request := c.route
	request.TargetID, request.Params, request.TimeoutMs = tab, params, int(callTimeout.Milliseconds())
	body, err := request.Encode()
	if err != nil {
		return reply, err
	}
	answer, err := c.call(http.MethodPost, "/actions/"+request.Spec().Name, body, callTimeout+recoveryTime+slack)
	if err != nil {
		return reply, err
	}
	result, err := request.Spec().DecodeResult(answer)
	if err != nil {
		return reply, err
	}
	return result.Reply.(R), nil
}

// act is do for a reply that is of no interest.
func (c client) act(tab string, params action.Params) error {
	_, err := do[action.Reply](c, tab, params)
	return err
}

// post sends a body to a route that is no action, and returns a field of the answer.
func (c client) post(path string, body []byte, field string) (value string, err error) {
	answer, err := c.call(http.MethodPost, path, body, slack)
	var fields map[string]json.RawMessage
	if err == nil {
		err = json.Unmarshal(answer, &fields)
	}
	if err == nil {
		err = json.Unmarshal(fields[field], &value)
	}
	return value, err
}
