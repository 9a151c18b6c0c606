package action

import (
	"reflect"
	"time"
)

// What a model's client puts up with. Many give up after 60 s, refuse a result over 1 MB, or cut text at 16,000 characters.
const (
	// ModelCallLimit bounds a whole call for a model, the start of its browser included.
	ModelCallLimit = 55 * time.Second
	// ModelWaitLimit bounds its timeout, which leaves the action time to say where it got to.
	ModelWaitLimit = 50 * time.Second
	// ModelPictureBytes leaves room for base64 and for the text.
	ModelPictureBytes = 680_000

	// modelChars bounds a result's text, and modelPageChars the part of it that a reading of the page takes by default.
	modelChars     = 16_000
	modelPageChars = 12_000
	// mostModelChars is what a maxChars is lowered to. JSON may spend six bytes on a character.
	mostModelChars = 150_000
)

// forModel gives checked parameters their defaults and limits for a model.
func forModel(params reflect.Value) Params {
	if maxChars := params.FieldByName("MaxChars"); maxChars.IsValid() {
		maxChars.SetInt(min(maxChars.Int(), mostModelChars))
	}
	if own, ok := params.Interface().(interface{ forTool() Params }); ok {
		return own.forTool()
	}
	return params.Interface().(Params)
}

// modelTimeout is the longest timeout of an action for a model.
func modelTimeout(params Params) time.Duration {
	switch p := params.(type) {
	case Wait:
		return ModelWaitLimit - time.Duration(p.TimeMs)*time.Millisecond
	case Dialog: // It returns at once, and its timeout is how long its answer is kept.
		return time.Duration(transfer.MaxMs) * time.Millisecond
	}
	return ModelWaitLimit
}
