package node

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const simulatedCodes = "SIMULATED_NODE_CODES"

// BenchmarkIdleNodes reports the peak resident memory of a gateway that holds 1,000 idle links. The simulated nodes
// are in a second process. Give it -benchtime 30s, to take in several rounds of heartbeats.
func BenchmarkIdleNodes(b *testing.B) {
	if path := os.Getenv(simulatedCodes); path != "" {
		simulateNodes(b, path)
	}
	const nodes = 1000
	r := newRig(b)
	var codes strings.Builder
	for i := range nodes {
		fmt.Fprintln(&codes, r.code(fmt.Sprint("node-", i)))
	}
	path := b.TempDir() + "/codes"
	if err := os.WriteFile(path, []byte(codes.String()), 0o600); err != nil {
		b.Fatal(err)
	}
	simulator := exec.Command(os.Args[0], "-test.run=^$", "-test.bench=IdleNodes")
	simulator.Env = append(os.Environ(), simulatedCodes+"="+path)
	if err := simulator.Start(); err != nil {
		b.Fatal(err)
	}
	defer func() { _ = simulator.Process.Kill(); _ = simulator.Wait() }()
	allOnline := func() bool { return len(r.candidates(func(nodeOffer) bool { return true })) == nodes }
	testbed.Eventually(b, "every node is online", allOnline)
	for b.Loop() {
		if !allOnline() {
			b.Fatal("a node went offline")
		}
	}
	status, _ := os.ReadFile("/proc/self/status")
	peakKiB, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	b.ReportMetric(peakKiB*1024/1e6, "peak-MB")
}

// simulateNodes never returns.
func simulateNodes(b *testing.B, path string) {
	codes, _ := os.ReadFile(path)
	handler := server{machine: scriptedMachine{settings: scratchSettings(b)}}.handler()
	for line := range strings.Lines(string(codes)) {
		code, _ := parseCode(line)
		self, err := join(b.Context(), code)
		if err != nil {
			b.Fatal(err)
		}
		conn, err := self.dial(b.Context())
		if err != nil {
			b.Fatal(err)
		}
		go serveLink(conn, handler, quiet)
	}
	<-b.Context().Done()
}
