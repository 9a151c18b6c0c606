package stacks_test

import (
	"encoding/base64"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/stacks"
)

func TestRewrite(t *testing.T) {
	// Column 4 of line 1 is column 2 of line 2, counted from 0 and 1.
	const good = `{"version":3,"sources":["../src/a.ts"],"sourcesContent":["first\r\n  second\r\n"],"mappings":"AAAA,IACE"}`
	const frame, mapped = "    at f (http://a.test/out/a.js?t=1:1:5)", "    at f (http://a.test/src/a.ts:2:3)"
	for name, c := range map[string]struct{ script, header, file, want, code string }{
		"inline":                {"x\n//# sourceMappingURL=data:application/json;base64," + base64.StdEncoding.EncodeToString([]byte(good)), "", "", mapped, "second"},
		"a file, with a BOM":    {"x\r\n//# sourceMappingURL=a.js.map\r\n", "", "\ufeff" + good, mapped, "second"},
		"a header":              {"x", "/out/a.js.map", good, mapped, "second"},
		"no map":                {"x = 'sourceMappingURL=a.js.map'", "", good, frame, ""},
		"a page in its place":   {"//# sourceMappingURL=a.js.map", "", "<!doctype html>", frame, ""},
		"a source that is none": {"//# sourceMappingURL=a.js.map", "", `{"version":3,"sources":[],"mappings":"AAAA"}`, frame, ""},
		"an empty section":      {"//# sourceMappingURL=a.js.map", "", `{"version":3,"sections":[{}]}`, frame, ""},
	} {
		mapper := stacks.Mapper{
			Script: func(string) ([]byte, string) { return []byte(c.script), c.header },
			Map: func(address string) []byte {
				return map[string][]byte{"http://a.test/out/a.js.map": []byte(c.file)}[address]
			},
		}
		if got, code := mapper.Rewrite("Error: x\n" + frame); got != "Error: x\n"+c.want || code != c.code {
			t.Errorf("%s: %q, at %q", name, got, code)
		}
	}
}
