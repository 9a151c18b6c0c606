package action

// TextWithin is [Result.Text] for a client that takes fewer characters. Page content keeps both of its markers.
func (r Result) TextWithin(chars int) string {
	p := r.prose()
	p.route(r.Route)
	return p.forModel(chars)
}

// TextWithin is [Error.Text] for a client that takes fewer characters.
func (e *Error) TextWithin(chars int) string {
	p := e.prose()
	p.route(e.Route)
	lead := "Error (" + string(e.Code) + "): "
	return lead + p.forModel(max(chars-len(lead), 0))
}

// Writes are those that the result tells of, which were refused or put to a person.
func (r Result) Writes() []Write {
	if about, ok := r.Reply.(interface{ writeReport() WriteReport }); ok {
		return about.writeReport().Writes
	}
	return nil
}
