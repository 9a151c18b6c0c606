package files

import (
	"path"
	"regexp"
	"strings"
	"unicode"
)

const (
	maxStemBytes      = 180
	maxExtensionBytes = 20
)

var windowsDevice = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)

// SafeName turns any text into a visible file name that every platform can hold.
func SafeName(name string) string {
	name = path.Base(strings.ReplaceAll(name, `\`, "/"))
	name = strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) || strings.ContainsRune(`/<>:"|?*`, r) {
			return '_'
		}
		return r
	}, name)
	name = strings.TrimRight(strings.TrimLeft(name, ".- "), ". ")
	stem, extension := splitExtension(name)
	if len(stem) > maxStemBytes {
		name = strings.TrimRight(strings.ToValidUTF8(stem[:maxStemBytes], ""), ". ") + extension
	}
	switch {
	case name == "":
		return "file"
	case windowsDevice.MatchString(name):
		return "_" + name
	}
	return name
}

func splitExtension(name string) (stem, extension string) {
	if extension = path.Ext(name); len(extension) > maxExtensionBytes {
		return name, ""
	}
	return strings.TrimSuffix(name, extension), extension
}
