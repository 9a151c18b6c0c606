// Package cost measures one sandbox on any engine.
package cost

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

// Measure starts b.N headed sandboxes one after another, each with a small page that it loads from host. It reports
// the median time from nothing to that page, and the memory of each sandbox and of the controller's share in it.
func Measure(b *testing.B, e engine.Engine, image, host string) {
	listener, err := net.Listen("tcp4", ":0")
	if err != nil {
		b.Fatal(err)
	}
	site := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<h1>A page</h1>") })}
	go site.Serve(listener) //nolint:errcheck // It ends with the benchmark.
	defer site.Close()

	settings := config.Default()
	settings.StateDir, settings.Service.Files.Dir = b.TempDir(), b.TempDir()
	settings.Browser.SSRFPolicy.AllowedHostnames = []string{host}
	sandbox := &settings.Agents.Defaults.Sandbox
	sandbox.Mode, sandbox.Scope, sandbox.Browser.WarmPool = config.ModeAll, config.ScopeSession, 0
	sandbox.Browser.Enabled, sandbox.Browser.Engine, sandbox.Browser.Image = new(true), config.Engine(e.Name()), image
	sandbox.Browser.AutoStartTimeoutMs = 120_000
	c, err := controller.New(controller.Options{Settings: settings, Engines: []engine.Engine{e}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		b.Fatal(err)
	}
	defer c.Close()
	do := func(caller action.Caller, params action.Params) action.Reply {
		result, err := c.Do(b.Context(), caller, action.Request{Params: params})
		if err != nil {
			b.Fatal(err)
		}
		return result.Reply
	}
	operator := action.Caller{Operator: true}
	defer do(operator, action.RemoveSandbox{All: true})

	do(operator, action.ListSandboxes{})
	before := liveBytes()
	var starts []time.Duration
	for b.Loop() {
		began := time.Now()
		do(action.Caller{Session: fmt.Sprint(len(starts))}, action.Navigate{URL: fmt.Sprintf("http://%s:%d/", host, listener.Addr().(*net.TCPAddr).Port)})
		starts = append(starts, time.Since(began))
	}
	slices.Sort(starts)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(starts[len(starts)/2].Milliseconds()), "ms/start")
	b.ReportMetric((liveBytes()-before)/float64(len(starts))/(1<<10), "controller-KiB/sandbox")
	var memory int64
	for _, info := range do(operator, action.ListSandboxes{}).(*action.SandboxesReply).Sandboxes {
		memory += info.MemoryBytes
	}
	if memory > 0 {
		b.ReportMetric(float64(memory)/float64(len(starts))/(1<<20), "MiB/sandbox")
	}
}

func liveBytes() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}
