package dom

import (
	"context"
	"errors"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// Field is one of the things that a sign-in form asks for.
type Field string

// The fields, and the button.
const (
	Username Field = "username"
	Password Field = "password"
	Code     Field = "code"
	Submit   Field = "submit"
)

// Place names an element in a way that outlasts a reload of its page.
type Place struct {
	Origin string `json:"origin"`
	Key    string `json:"key"`
	Nth    int    `json:"nth"`
}

// PlaceOf refuses a ref that cannot be what it was given as.
func (p *Page) PlaceOf(ctx context.Context, ref string, as Field) (place Place, err error) {
	err = p.withElement(ctx, locator{ref: ref}, func(el element) error { return el.call(ctx, &place, "signInPlace", as) })
	return place, err
}

// Survey is what a document shows of a sign-in.
type Survey struct {
	closedRootCount
	Now secret.Time `json:"now"`
	// Step is the last field that its form asks for, or empty if it has no form. Guessed means that little says so.
	Step    Field   `json:"step"`
	Guessed bool    `json:"guessed"`
	Asks    []Field `json:"asks"`
	Filled  []Field `json:"filled"`
	// Key is the same for the same form in another document.
	Key     string `json:"key"`
	SendsTo string `json:"sendsTo"`

	Title   string `json:"title"`
	Captcha bool   `json:"captcha"`
	// Texts and Alerts are whole text nodes, in which a mask can find a secret.
	Texts  []string `json:"texts"`
	Alerts []string `json:"alerts"`
}

// SignIn works on the sign-in form of one document. Where that has gone, each method does nothing.
type SignIn struct {
	Page  *Page
	Frame *SecretFrame
}

func (s SignIn) use(ctx context.Context, call func(*document) error) (err error) {
	f := s.Frame
	if f.doc == nil {
		f.doc, err = s.Page.open(ctx, f.Session, f.FrameID)
	}
	if err == nil {
		err = call(f.doc)
	}
	if errors.Is(err, errDocumentGone) {
		f.doc = nil
		return nil
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return action.Errorf(action.NotActionable, "%s", refused.Message).WithPageText(refused.PageText)
	}
	return err
}

// Survey finds the form that the other methods use. Unless whole is set, it reads nothing else.
func (s SignIn) Survey(ctx context.Context, places map[Field]Place, whole bool) (*Survey, error) {
	here, survey := map[Field]Place{}, &Survey{}
	for field, place := range places {
		if place.Origin == s.Frame.Origin {
			here[field] = place
		}
	}
	return survey, s.use(ctx, func(d *document) error { return d.read(ctx, survey, "surveySignIn", here, whole) })
}

// Enter gives a field its value, provided that the document and its form's destination are of these origins at that moment.
func (s SignIn) Enter(ctx context.Context, origins []string, field Field, value string) (entered bool, err error) {
	err = s.use(ctx, func(d *document) error { return d.call(ctx, &entered, "enterSignIn", origins, field, value) })
	return entered, err
}

// Submit sends the form, on the same terms.
func (s SignIn) Submit(ctx context.Context, origins []string) (submitted bool, err error) {
	err = s.use(ctx, func(d *document) error { return d.call(ctx, &submitted, "submitSignIn", origins) })
	return submitted, err
}

// Empty empties the fields that were given a secret, or that hold one.
func (s SignIn) Empty(ctx context.Context, secrets []string) error {
	return s.use(ctx, func(d *document) error { return d.call(ctx, nil, "endSignIn", secrets) })
}

// Repeats reports whether the document, its address or its storage has a secret, outside the field that was given it.
func (s SignIn) Repeats(ctx context.Context, value string) (repeats bool, err error) {
	pattern := secret.NewMask([]string{value}).Pattern()
	err = s.use(ctx, func(d *document) error {
		return d.call(ctx, &repeats, "repeatsSecret", pattern, secret.Guessable(value))
	})
	return repeats, err
}
