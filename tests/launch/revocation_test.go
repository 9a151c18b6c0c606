//go:build integration && linux

package launch_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/crlset"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const revoked = "ERR_CERT_REVOKED"

// updateHost is not among the hosts that pages may reach.
const updateHost = "127.0.0.2"

func (b *browser) useUpdates() *testbed.CRLSetServer {
	updates := testbed.NewCRLSetServer(b.t, updateHost)
	b.user.Env = append(b.user.Env, updates.Env()...)
	return updates
}

func (b *browser) expectDoctor(status action.CheckStatus, words ...string) {
	b.t.Helper()
	var reply action.DoctorReply
	b.user.JSON(&reply, b.args("doctor")...)
	check := reply.Checks[slices.IndexFunc(reply.Checks, func(c action.Check) bool { return c.ID == "revocation" })]
	contains(b.t, fmt.Sprint(check.Status, ": ", check.Summary, "\n", check.FixHint), append(words, string(status)+": ")...)
}

func TestARevokedCertificateIsRefusedFromTheFirstPage(t *testing.T) {
	onBothTargets(t, func(t *testing.T, b *browser) {
		ca, updates := newAuthority(t), b.useUpdates()
		b.trust(ca)
		first, firstCertificate := ca.serveSite(b.host)
		second, secondCertificate := ca.serveSite(b.host)
		updates.Publish(7, ca.root, firstCertificate)

		b.fail(revoked, "navigate", first)
		b.run("open", second)
		b.fail("network policy", "open", updates.URL)
		b.expectDoctor(action.CheckPass, "CRLSet 7, ", "min old")

		updates.Publish(8, ca.root, firstCertificate, secondCertificate)
		b.expectDoctor(action.CheckPass, "CRLSet 7, ", "the next start has 8")

		// The list outlasts the service and the server, and a forged one does not replace it.
		b.run("stop")
		b.user.Run("service", "stop")
		updates.Offer(9, testbed.NewCRLSetServer(t, updateHost).Sign(testbed.CRLSet(9, nil)))
		b.fail(revoked, "open", second)
		b.expectDoctor(action.CheckWarn, "CRLSet 8, ", "no valid signature")

		b.user.Run("service", "stop")
		store := filepath.Join(".openclaw", "sandbox-browser", "crlset.json")
		content, err := os.ReadFile(filepath.Join(b.user.Home, store))
		must(t, err)
		longAgo := time.Now().Add(-(9*24 + 1) * time.Hour).Format(time.RFC3339)
		b.user.Write(store, regexp.MustCompile(`"currentAt": ".*"`).ReplaceAllString(string(content), `"currentAt": "`+longAgo+`"`))
		b.expectDoctor(action.CheckWarn, "CRLSet 8, 9 days old")
	})
}

func TestAFailedUpdateStopsNoStartAndGoesThroughTheUpstream(t *testing.T) {
	onBothTargets(t, func(t *testing.T, b *browser) {
		ca, updates := newAuthority(t), b.useUpdates()
		b.trust(ca)
		site, certificate := ca.serveSite(b.host)
		updates.Publish(7, ca.root, certificate)

		// The company's proxy alone knows this name, and at first it hangs.
		b.user.Env = append(b.user.Env, crlset.EnvURL+"=http://updates.test/update")
		answer := make(chan struct{})
		var asked sync.Map
		company := newServer(t, b.host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked.Store(r.Host, r.Header.Get("Proxy-Authorization"))
			select {
			case <-answer:
				updates.Handler.ServeHTTP(w, r)
			case <-r.Context().Done():
			}
		}))
		company.Start()
		t.Cleanup(company.CloseClientConnections)
		upstream := fmt.Sprintf("upstreamProxy: %q,", strings.Replace(company.URL, "//", "//staff:canary@", 1))
		b.configure(keys{browser: upstream, sandbox: upstream})
		b.run("start")
		b.fail("not-listed", "open", "http://updates.test/update")

		close(answer)
		testbed.Eventually(t, "the list has been fetched", func() bool { return strings.Contains(b.user.Run("service", "logs"), "fetched the list") })
		asked.Range(func(host, credentials any) bool {
			if host != "updates.test" || credentials != "Basic "+base64.StdEncoding.EncodeToString([]byte("staff:canary")) {
				t.Errorf("the upstream was asked for %s with %q", host, credentials)
			}
			return true
		})
		b.configure(keys{})
		b.user.Env = append(b.user.Env, updates.Env()...)
		if b.bed == nil {
			b.user.Run("service", "stop")
			b.expectDoctor(action.CheckWarn, "no CRLSet", "the next start has 7", "stop")
			return
		}
		// A sandbox that has none takes the first that there is.
		testbed.Eventually(t, "the sandbox refuses the certificate", func() bool {
			_, err := b.user.Try(b.args("navigate", site)...)
			return err != nil && strings.Contains(err.Error(), revoked)
		})
	})
}

func TestAContainerOnItsOwnFetchesTheList(t *testing.T) {
	t.Parallel()
	b, ca := newSandbox(t), newAuthority(t)
	site, certificate := ca.serveSite(b.host)
	updates := testbed.NewCRLSetServer(t, b.host)
	updates.Publish(7, ca.root, certificate)

	env := append(updates.Env(), admin.EnvHeadless+"=1", admin.EnvNoSandbox+"=1", admin.EnvCDPToken+"=token", admin.EnvStartTimeout+"=120000",
		admin.EnvAuthority(1)+"="+base64.StdEncoding.EncodeToString(ca.root.Raw))
	address := b.bed.Run(t, env)

	b.target = action.Host
	b.configure(keys{browser: fmt.Sprintf(`cdpUrl: "http://openclaw:token@%s:9222",`, address)})
	testbed.Eventually(t, "the browser refuses the certificate", func() bool {
		_, err := b.user.Try(b.args("navigate", site)...)
		return err != nil && strings.Contains(err.Error(), revoked)
	})
}
