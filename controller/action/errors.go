package action

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// Code is the stable name of a kind of failure. It is an error, so that errors.Is(err, action.StaleRef) works.
type Code string

// The codes. The HTTP API returns them as "reason".
const (
	InvalidRequest      Code = "invalid_request"
	KindRequired        Code = "kind_required"
	SelectorUnsupported Code = "selector_unsupported"
	NavigationBlocked   Code = "navigation_blocked"
	Forbidden           Code = "forbidden"
	EvaluateDisabled    Code = "evaluate_disabled"
	TargetIDMismatch    Code = "target_id_mismatch"
	NotFound            Code = "not_found" // a tab, profile, node, sandbox, dialog or file
	Conflict            Code = "conflict"  // ambiguous, or already there
	NotRunning          Code = "not_running"
	NoDisplay           Code = "no_display_for_headed_profile"
	HandedOff           Code = "handed_off" // a person has control
	LoginFailed         Code = "login_failed"
	NeedsPerson         Code = "needs_person"      // a sign-in has met a CAPTCHA, or a prompt on another device
	WriteRefused        Code = "write_refused"     // only as a [Result.Failure], or in a batch's step
	AwaitingApproval    Code = "awaiting_approval" // a write is held until a person answers
	TooLarge            Code = "too_large"
	Exhausted           Code = "exhausted" // no room: sandboxes, ports, disk or a queue
	Unsupported         Code = "unsupported"
	Unavailable         Code = "unavailable" // the browser, engine or node cannot be reached or started; nothing was done
	Interrupted         Code = "interrupted" // contact was lost, and the action may have run
	StaleRef            Code = "stale_ref"
	ElementNotFound     Code = "element_not_found"
	NotActionable       Code = "not_actionable" // hidden, covered, disabled or moving
	NavigationFailed    Code = "navigation_failed"
	BlockedByDialog     Code = "blocked_by_dialog" // only as a [Result.Failure], or in a batch's step
	TabCrashed          Code = "tab_crashed"
	ScriptFailed        Code = "script_failed"
	Timeout             Code = "timeout"
	Canceled            Code = "canceled"
	Failed              Code = "failed"
)

func (c Code) Error() string { return string(c) }

// HTTPStatus is the status that the HTTP API answers with.
func (c Code) HTTPStatus() int {
	switch c {
	case InvalidRequest, KindRequired, SelectorUnsupported, NavigationBlocked:
		return http.StatusBadRequest
	case Forbidden, WriteRefused, EvaluateDisabled, TargetIDMismatch:
		return http.StatusForbidden
	case NotFound:
		return http.StatusNotFound
	case Conflict, NotRunning, NoDisplay, HandedOff, LoginFailed, NeedsPerson, AwaitingApproval:
		return http.StatusConflict
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case Unsupported:
		return http.StatusNotImplemented
	case Exhausted:
		return http.StatusInsufficientStorage
	default:
		return http.StatusInternalServerError
	}
}

// Outcome says whether a call that failed took effect.
type Outcome string

// The outcomes. A call that only reads is always NotRun.
const (
	NotRun     Outcome = "not_run"
	MayHaveRun Outcome = "may_have_run" // wholly or in part
	Ran        Outcome = "ran"          // and what followed it failed
)

// Error is the type of every error that the controller returns.
type Error struct {
	Code Code `json:"code"`
	// Message gives the cause and the next step. It holds no secret and no page text.
	Message string `json:"message"`
	// PageText is detail that a page supplied, such as an exception or a covering element's name. It is untrusted.
	PageText string  `json:"pageText,omitempty"`
	Outcome  Outcome `json:"outcome,omitempty"`
	// Retryable means that the cause may pass by itself, so that the same call can succeed later. Repeat the call
	// unseen only if its Outcome is also [NotRun].
	Retryable bool `json:"retryable,omitempty"`
	// Route and Notes are as in [Result], so far as the request got.
	Route Route    `json:"route,omitzero"`
	Notes []string `json:"notes,omitempty"`

	Cause error `json:"-"`
}

// Errorf makes an [Error]. Like [fmt.Errorf], it wraps the operand of %w.
func Errorf(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), Cause: errors.Unwrap(err), Retryable: code.passes()}
}

// passes reports whether every failure of this kind may pass by itself.
func (c Code) passes() bool {
	return c == Timeout || c == Interrupted || c == HandedOff || c == NotActionable || c == ElementNotFound
}

// Passing sets Retryable and returns e.
func (e *Error) Passing() *Error {
	e.Retryable = true
	return e
}

// WithOutcome sets Outcome and returns e.
func (e *Error) WithOutcome(outcome Outcome) *Error {
	e.Outcome = outcome
	return e
}

// WithPageText sets PageText and returns e.
func (e *Error) WithPageText(text string) *Error {
	e.PageText = text
	return e
}

func (e *Error) Error() string {
	if e.PageText == "" {
		return e.Message
	}
	return e.Message + "\n" + e.PageText
}

// Is reports whether target is e's [Code].
func (e *Error) Is(target error) bool { return target == e.Code }

func (e *Error) Unwrap() error { return e.Cause }

// AsError returns a copy of the [Error] in err's chain, or else describes err as one. err must not be nil.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		clone := *known
		return &clone
	}
	code := Failed
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		code = Timeout
	case errors.Is(err, context.Canceled):
		code = Canceled
	}
	return &Error{Code: code, Message: err.Error(), Cause: err, Retryable: code.passes()}
}
