package admin

import "strconv"

// EnvAuthority names the variable of the nth extra certificate authority, from 1, which holds base64 of its DER. Each has
// its own, because Linux limits one variable to 128 KiB.
func EnvAuthority(n int) string { return "SANDBOX_BROWSER_AUTHORITY_" + strconv.Itoa(n) }

// Authorities reads those variables, up to the first that is empty.
func Authorities(getenv func(string) string) (certificates []string) {
	for n := 1; getenv(EnvAuthority(n)) != ""; n++ {
		certificates = append(certificates, getenv(EnvAuthority(n)))
	}
	return certificates
}
