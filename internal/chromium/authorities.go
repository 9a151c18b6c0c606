package chromium

// authoritiesKey is where Chromium 132 and later keep the CACertificates policy. It is read from the profile too, and
// so needs neither the system's policies nor the user's own store of certificates.
const authoritiesKey = "certificates.ca_certificates"

// TrustAuthorities has a profile that no browser has open trust these certificates, each base64 of its DER, besides the
// usual ones. It stops trusting any that it was given before.
func TrustAuthorities(userDataDir string, certificates []string) error {
	preferences, err := ProfilePreferences(userDataDir)
	if err != nil || len(certificates) == 0 && preferences.Get(authoritiesKey) == nil {
		return err
	}
	list := make([]any, len(certificates))
	for i, certificate := range certificates {
		list[i] = certificate
	}
	preferences.Set(authoritiesKey, list)
	return preferences.Save()
}
