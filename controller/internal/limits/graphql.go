package limits

import (
	"bytes"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/cdp/jsonv2"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

// isGraphQLQuery is true only of a request that is wholly GraphQL, with no operation but queries.
func isGraphQLQuery(w *admin.HeldWrite) bool {
	address, err := url.QueryUnescape(w.URL) // Some servers take the operation from there first.
	if w.Method != http.MethodPost || w.Partial || err != nil || strings.Contains(address, "mutation") {
		return false
	}
	switch kind, _, _ := mime.ParseMediaType(w.ContentType); kind {
	case "application/graphql":
		return onlyQueries(string(w.Body))
	case "application/json", "application/graphql+json":
	default:
		return false
	}
	body := bytes.TrimSpace(w.Body)
	if !bytes.HasPrefix(body, []byte("[")) {
		body = slices.Concat([]byte("["), body, []byte("]"))
	}
	var operations []map[string]jsonv2.Value // JSON v2 refuses a key that comes twice, which servers read differently.
	if jsonv2.Unmarshal(body, &operations) != nil {
		return false
	}
	for _, operation := range operations {
		var document string
		if jsonv2.Unmarshal(operation["query"], &document) != nil || !onlyQueries(document) {
			return false
		}
		for key := range operation {
			if !slices.Contains([]string{"query", "variables", "operationName", "extensions"}, key) {
				return false
			}
		}
	}
	return len(operations) > 0
}

// graphQLToken matches a block string, a string, a comment, a name, or any one character.
var graphQLToken = regexp.MustCompile(`(?s)"""(?:\\"""|.)*?"""|"(?:\\.|[^"\\\r\n])*"|#[^\r\n]*|\w+|[^\s,]`)

func onlyQueries(document string) bool {
	braces, parentheses, inDefinition, definitions := 0, 0, false, 0
	previous := ""
	for _, token := range graphQLToken.FindAllString(document, -1) {
		if token[0] == '#' {
			continue
		}
		if !inDefinition && token != "query" && token != "fragment" && token != "{" {
			return false
		}
		// A selection begins with a name or a spread. JSON, or a search's own syntax, may have braces too.
		if previous == "{" && parentheses == 0 && token[0] == '"' {
			return false
		}
		inDefinition, previous = true, token
		switch token {
		case "(":
			parentheses++
		case ")":
			parentheses--
		case "{":
			braces++
		case "}":
			if braces--; braces == 0 && parentheses == 0 {
				inDefinition, definitions = false, definitions+1
			}
		case `"`, ";":
			return false
		}
		if braces < 0 || parentheses < 0 {
			return false
		}
	}
	return definitions > 0 && !inDefinition
}
