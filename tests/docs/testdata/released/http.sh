# shellcheck shell=bash
# The HTTP API and MCP, on the host's browser.
. "$(dirname "$0")/lib.sh"

browser status
credential=$(cat ~/.openclaw/sandbox-browser/secret)
# call METHOD PATH [BODY] prints the answer, then its status.
call() {
  curl -sS -w '\nstatus %{http_code}\n' -X "$1" -H "Authorization: Bearer $credential" -H 'Content-Type: application/json' \
    -H 'Accept: application/json, text/event-stream' ${3:+--data-binary "$3"} "$API$2"
}
# field NAME prints the text of that field in the JSON on its input.
field() { sed -En 's/.*"'"$1"'": ?"([^"]*)".*/\1/p'; }

curl -fsS "$API/healthz" "$API/readyz"
want 401 curl -sS -o /dev/null -w '%{http_code}' "$API/tabs"
want '"enabled":true' curl -fsS -H "x-openclaw-password: $credential" "$API/"
want '"profiles"' curl -fsS -u "anyone:$credential" "$API/profiles"
want '"openapi": ?"3.1' call GET /openapi.json

tab=$(call POST '/tabs/open?target=host&profile=openclaw' '{"url": "'"$SITE"'"}' | field targetId)
want "$tab" call GET /tabs
want '"refs"' call GET "/snapshot?targetId=$tab&interactive=true"
want '"ok":true' call POST /act '{"kind": "type", "selector": "[name=book]", "text": "Emma", "submit": true}'
want '"result":"Ordered Emma"' call POST /act '{"kind": "evaluate", "fn": "() => document.title"}'
want '"code":"ACT_' call POST /act '{"kind": "levitate"}'
want '"reason":"stale_ref"' call POST /act '{"kind": "click", "ref": "e9999"}'
# A batch whose step fails is still answered with its results.
want '"results":\[\{"ok":false' call POST /act '{"kind": "batch", "actions": [{"kind": "click", "ref": "e9999"}]}'
want 'Example Domain' call POST /actions/text '{}'
want '"ok":true' call POST /cookies/set '{"cookie": {"name": "flavour", "value": "mint", "url": "'"$SITE"'"}}'
want '"value":"mint"' call GET /cookies
want 'status 501' call POST /screencast '{}'

want '"name": ?"browser"' call GET /tool
want 'UNTRUSTED PAGE CONTENT' call POST /tool '{"action": "snapshot"}'
picture=$(call POST /tool '{"action": "screenshot"}' | field imagePath)
curl -fsS -H "Authorization: Bearer $credential" -o picture "$API/files?path=$picture"
want PNG head -c 4 picture
want 'notes.txt"' call POST '/files?name=notes.txt' 'some notes'
want "\"targetId\":\"$tab\"" call DELETE "/tabs/$tab"
for metric in action_seconds_count action_errors_total; do
  want "^sandbox_browser_$metric\{" call GET /metrics
done

made=$(call POST /tokens '{"session": "research", "ttlSeconds": 600}')
want research call GET /tokens
operator=$credential credential=$(field token <<<"$made")
want 'status 403' call POST /profiles/create '{"name": "mine"}'
want 'Learn more' call POST /mcp '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "browser", "arguments": {"action": "navigate", "targetUrl": "'"$SITE"'"}}}'
SANDBOX_BROWSER_URL=$API SANDBOX_BROWSER_TOKEN=$credential want "$SITE" browser tabs
credential=$operator want 'status 200' call POST /tokens/revoke '{"id": "'"$(field id <<<"$made")"'"}'
want 'status 401' call GET /tabs
