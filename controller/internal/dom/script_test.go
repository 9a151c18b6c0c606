package dom

import (
	"regexp"
	"testing"
)

// The scripts share one scope, in which a second function of a name would silently replace the first.
func TestScriptsDeclareEachNameOnce(t *testing.T) {
	declared := map[string]bool{}
	for _, match := range regexp.MustCompile(`(?m)^(?:/\*\*.*?\*/ )?(?:async )?(?:function\*?|class|const|let) (\w+)`).FindAllStringSubmatch(library(), -1) {
		if declared[match[1]] {
			t.Errorf("%s is declared twice", match[1])
		}
		declared[match[1]] = true
	}
}
