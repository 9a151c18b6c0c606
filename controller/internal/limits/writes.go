package limits

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

var strictness = []action.WriteRule{action.AllowWrites, action.AskWrites, action.DenyWrites}

// Stricter returns the rule that allows less.
func Stricter(a, b action.WriteRule) action.WriteRule {
	return strictness[max(slices.Index(strictness, a), slices.Index(strictness, b), 0)]
}

// Judge says what becomes of a write. readsToAdd are the lines with which the owner could count it as a read.
func (s Set) Judge(w *admin.HeldWrite) (rule action.WriteRule, readsToAdd []string) {
	rule = action.AllowWrites
	site, path := SiteOf(w.URL), pathOf(w.URL)
	// A server may resolve dots that the browser left escaped.
	plain, err := url.PathUnescape(path)
	mayRead := err == nil && !strings.Contains(plain, "..") && !slices.Contains([]string{http.MethodPut, http.MethodPatch, http.MethodDelete}, w.Method)
	for _, p := range s {
		own := ruleFor(p, site)
		if own == action.AllowWrites || mayRead && slices.ContainsFunc(p.Reads, func(read string) bool { return isRead(read, site, path) }) {
			continue
		}
		rule = Stricter(rule, own)
		if line := readLine(p, site, path); mayRead && path != "" && !slices.Contains(readsToAdd, line) {
			readsToAdd = append(readsToAdd, line)
		}
	}
	if rule != action.AllowWrites && isGraphQLQuery(w) {
		return action.AllowWrites, nil
	}
	return rule, readsToAdd
}

// ruleFor takes the entry that names the site most exactly.
func ruleFor(p action.Permissions, site Site) action.WriteRule {
	rule, best := cmp.Or(p.Writes, action.AllowWrites), -1
	for pattern, own := range p.SiteWrites {
		named := &url.URL{Host: pattern}
		exactness := 4 * len(strings.TrimPrefix(named.Hostname(), "*"))
		if named.Port() != "" {
			exactness++
		}
		switch {
		case !site.matches(pattern) || exactness < best:
		case exactness == best:
			rule = Stricter(rule, own)
		default:
			rule, best = own, exactness
		}
	}
	return rule
}

// WithoutQuery leaves out the parts of a URL that may hold typed text or a credential.
func WithoutQuery(address string) string {
	scheme, _, _ := strings.Cut(address, "://")
	if site := SiteOf(address); site.Host != "" {
		return fmt.Sprintf("%s://%s%.500s", scheme, site, pathOf(address))
	}
	return ""
}

// pathOf is empty for a WebSocket of which only the host is known.
func pathOf(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	if end := strings.IndexAny(rest, "?#"); end >= 0 {
		rest = rest[:end]
	}
	if start := strings.Index(rest, "/"); start >= 0 {
		return rest[start:]
	}
	return ""
}

func isRead(read string, site Site, path string) bool {
	host, pattern, _ := strings.Cut(read, "/")
	if !site.matches(host) {
		return false
	}
	matched, _ := regexp.MatchString("^/"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", path)
	return matched
}

// unsafeInLine keeps a path that a page chose from being more than a path in the owner's shell or settings, or a pattern.
var unsafeInLine = regexp.MustCompile(`[^\w/.~%@:,=+-]`)

func readLine(p action.Permissions, site Site, path string) string {
	read := fmt.Sprintf("%s%.200s", site, unsafeInLine.ReplaceAllStringFunc(path, url.QueryEscape))
	if p.Setting != "" {
		return fmt.Sprintf("%s.reads: [%q]", p.Setting, read)
	}
	return "--reads '" + read + "'"
}
