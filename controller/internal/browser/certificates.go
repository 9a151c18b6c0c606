package browser

import (
	"path/filepath"
	"strings"
)

// certificateCauses are by Chromium's error, after its ERR_CERT_.
var certificateCauses = map[string]string{
	"COMMON_NAME_INVALID":       "is for another name; open the site by a name that it lists, or issue one for this name",
	"DATE_INVALID":              "has expired or is not valid yet; renew it, or check the clock",
	"REVOKED":                   "has been revoked; the site needs another",
	"WEAK_KEY":                  "has too weak a key; issue another",
	"WEAK_SIGNATURE_ALGORITHM":  "is signed with a weak algorithm, such as SHA-1; issue another",
	"NAME_CONSTRAINT_VIOLATION": "is for a name that its authority may not sign for",
	"VALIDITY_TOO_LONG":         "is valid for longer than browsers accept; issue another",
}

// certificateAdvice names the cause of a failure that is the server's certificate. It is empty for any other.
func (b *Browser) certificateAdvice(failure string) string {
	const subject = "the site's certificate "
	kind, isCertificate := strings.CutPrefix(failure, "net::ERR_CERT_")
	cause, known := certificateCauses[kind]
	switch {
	case !isCertificate:
		return ""
	case kind != "AUTHORITY_INVALID":
		if !known {
			cause = "is malformed, or breaks a rule of the browser's; issue another"
		}
		return subject + cause + ". Verification is never off: browser.certificateAuthorities only adds authorities"
	case !b.options.Launched:
		return subject + "is not signed by an authority that this browser trusts. Install the authority on its machine: browser.certificateAuthorities is only for sandboxes and managed profiles"
	}
	return subject + "is not signed by an authority that the browser trusts, or the server leaves out an intermediate one. To trust one of your own, such as mkcert's, the operator can add this line to " +
		b.settingsFile() + ", and then run stop:\n  browser: { certificateAuthorities: [\"/path/to/rootCA.pem\"] },"
}

func (b *Browser) settingsFile() string {
	if file := b.settings().OwnFile(); file != "" {
		return filepath.Base(file)
	}
	return "the settings"
}
