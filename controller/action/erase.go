package action

import (
	"slices"
	"strings"
)

// checkErasure refuses a request that erases something and has fields that were not understood. Such a field was
// perhaps meant to carry the new value, or to narrow what goes.
func checkErasure(request Request, unused []string, path string) error {
	if len(unused) == 0 || !erases(request) {
		return nil
	}
	var known []string
	for _, field := range FieldsOf(request.Spec().Params) {
		known = append(known, field.Name)
	}
	takes := "none of its own"
	if known != nil {
		takes = strings.Join(known, ", ")
	}
	return Errorf(InvalidRequest, "%s%s would erase something, and does not know %s, so nothing was done; rename or remove that (it takes %s)",
		path, request.Spec().Name, strings.Join(unused, ", "), takes)
}

func erases(request Request) bool {
	switch p := request.Params.(type) {
	case ClearCookies, ClearStorage, ResetProfile, DeleteProfile, RemoveSandbox, PruneSandboxes:
		return true
	case Close:
		return request.TargetID == ""
	case TabAction:
		return strings.EqualFold(p.Action, "close") && p.Index == nil
	case Type:
		return p.Text == ""
	case Fill:
		return slices.ContainsFunc(p.Fields, func(field FillField) bool { return field.Value == "" })
	case Select:
		return strings.Join(p.Values, "") == ""
	case SetStorage:
		return p.Value == ""
	case SetCookie:
		return p.Cookie.Value == ""
	case SetCookies:
		return slices.ContainsFunc(p.Cookies, func(cookie Cookie) bool { return cookie.Value == "" })
	case SetHeaders:
		return len(p.Headers) == 0
	case SetCredentials:
		return p.Clear || p.Password == ""
	case Errors:
		return p.Clear
	case Mocks:
		return p.Clear
	case Requests:
		return p.Clear
	}
	return false
}
