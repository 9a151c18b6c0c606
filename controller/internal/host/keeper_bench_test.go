//go:build integration

package host

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// BenchmarkKeeper takes turns between Chromium's own port and a keeper, so that both meet the same load.
func BenchmarkKeeper(b *testing.B) {
	testbed.RequireIsolation(b)
	first := testbed.FreePortRange(b) + 1
	var ports [2]string
	var pages [2]*cdp.Session
	for i, overPipe := range []bool{false, true} {
		args := chromium.Options{
			UserDataDir: b.TempDir(), DebugPort: first + i, Pipe: overPipe, Headless: true, NoSandbox: os.Geteuid() == 0,
			Proxy: netip.MustParseAddrPort(loopback(first + 2)), Extra: []string{"--disable-gpu"},
		}.Args()
		if overPipe {
			c := must(startChild(must(testbed.ChromiumPath()), b.TempDir(), args, first+i, must(os.Open(os.DevNull))))
			b.Cleanup(func() { c.abandon() })
			must(c.awaitSocket(b.Context()))
		} else {
			testbed.StartChromium(b, args[:len(args)-1]...)
		}
		ports[i] = "http://" + loopback(first+i)
		conn := attachTool(b, ports[i])
		pages[i] = must(conn.Attach(b.Context(), must(firstTab(b.Context(), conn))))
	}
	fetch := func(size int) func(int) {
		return func(i int) { evaluate(b, pages[i], fmt.Sprintf("'x'.repeat(%d)", size)) }
	}
	for _, row := range []struct {
		name string
		do   func(int)
	}{
		{"small", fetch(1)},
		{"1MiB", fetch(1 << 20)},
		{"connect", func(i int) { must(cdp.Dial(b.Context(), cdp.Endpoint{URL: ports[i]})).Close() }},
	} {
		b.Run(row.name, func(b *testing.B) {
			var took [2][]time.Duration
			for b.Loop() {
				for i := range took {
					began := time.Now()
					row.do(i)
					took[i] = append(took[i], time.Since(began))
				}
			}
			for i, unit := range []string{"µs-direct", "µs-keeper"} {
				slices.Sort(took[i])
				b.ReportMetric(float64(took[i][len(took[i])/2].Microseconds()), unit)
			}
		})
	}
}
