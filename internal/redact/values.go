package redact

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// Values are secrets that a server may quote back.
type Values []string

// HeaderValues takes each value for a secret, and the last word of one such as "Bearer KEY" too.
func HeaderValues(header http.Header) (secrets Values) {
	for _, values := range header {
		for _, value := range values {
			secrets = append(secrets, value, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < shortestSecret })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return secrets
}

// Scrub masks the secrets wherever text quotes them.
func (v Values) Scrub(text string) string {
	for _, secret := range v {
		text = strings.ReplaceAll(text, secret, mask)
	}
	return text
}

// Error is as [URL.Error].
func (v Values) Error(err error) error {
	if err == nil {
		return nil
	}
	message := v.Scrub(err.Error())
	if message == err.Error() {
		return err
	}
	return &scrubbedError{message: message, is: func(target error) bool { return errors.Is(err, target) }}
}
