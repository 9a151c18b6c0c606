package actions

import (
	"context"
	"reflect"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
)

func init() {
	input(browser.Acting, dom.Mouse.Click)
	input(browser.Acting, dom.Mouse.ClickCoords)
	input(browser.Acting, dom.Mouse.Hover)
	input(browser.Acting, dom.Mouse.Drag)
	input(browser.Acting, dom.Mouse.Pointer)
	input(browser.Acting, dom.Mouse.Scroll)
	input(browser.Acting, dom.Mouse.ScrollIntoView)
	input(browser.Reading, dom.Mouse.Highlight)
	handle(browser.Acting, press)
	input(browser.Acting, dom.Keyboard.InsertText)
	input(browser.Acting, dom.Form.Type)
	input(browser.Acting, dom.Form.Fill)
	input(browser.Acting, dom.Form.Select)
}

// input registers a method of package dom as a handler.
func input[D ~struct{ *dom.Input }, P action.Returning[R], R action.Reply](mode browser.Mode, send func(D, context.Context, P) error) {
	handle(mode, func(ctx context.Context, page browser.Page, p P) (R, error) {
		reply := reflect.New(reflect.TypeFor[R]().Elem()).Interface()
		in := page.Input(func(in *dom.Input) {
			if reply, setsFields := reply.(*action.InputReply); setsFields {
				reply.Changed = in.Changed
			}
		})
		return reply.(R), send(D{in}, ctx, p)
	})
}

// press also does what the browser would for a key that reloads or goes through the history.
func press(ctx context.Context, page browser.Page, p action.Press) (*action.PageReply, error) {
	keyboard := dom.Keyboard{Input: page.Input(func(*dom.Input) {})}
	err := keyboard.Press(ctx, p)
	switch keyboard.Shortcut {
	case dom.Reload:
		_, err = page.Navigation().Reload(ctx)
	case dom.Back:
		_, err = page.Navigation().Back(ctx)
	case dom.Forward:
		_, err = page.Navigation().Forward(ctx)
	}
	return &action.PageReply{}, err
}
