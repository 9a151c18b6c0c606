// Package metrics counts what a service does, for Prometheus. No label holds text from a caller or a page.
package metrics

import (
	"maps"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const prefix = "sandbox_browser_"

// Metrics are one service's.
type Metrics struct {
	registry         *prometheus.Registry
	actions          *prometheus.HistogramVec
	errors, refusals *prometheus.CounterVec
	starts           prometheus.Histogram
}

// New returns metrics that have counted nothing.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	return &Metrics{
		registry: registry,
		actions: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "action_seconds", Help: "Time that actions took.", Buckets: prometheus.ExponentialBuckets(0.005, 3, 10),
		}, []string{"action"}),
		errors: add.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "action_errors_total", Help: "Actions that failed.",
		}, []string{"action", "reason"}),
		refusals: add.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "refusals_total", Help: "Connections that the destination policy denied.",
		}, []string{"target", "reason"}),
		starts: add.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "sandbox_start_seconds", Help: "Time that sandboxes took to become ready.", Buckets: prometheus.ExponentialBuckets(0.125, 2, 10),
		}),
	}
}

// Acted records an action, and its error if it failed.
func (m *Metrics) Acted(name string, took time.Duration, err error) {
	m.actions.WithLabelValues(name).Observe(took.Seconds())
	if err != nil {
		m.errors.WithLabelValues(name, string(action.AsError(err).Code)).Inc()
	}
}

// Started records the start of a sandbox.
func (m *Metrics) Started(took time.Duration) { m.starts.Observe(took.Seconds()) }

// Refused records a connection that the policy denied.
func (m *Metrics) Refused(target action.Target, reason netpolicy.Reason) {
	m.refusals.WithLabelValues(string(target), string(reason)).Inc()
}

// Handler serves the metrics, with the gauges that stats gives at each scrape. Call it once.
func (m *Metrics) Handler(stats func() controller.Stats) http.Handler {
	sandboxes := prometheus.NewDesc(prefix+"sandboxes", "Sandboxes, by state.", []string{"state"}, nil)
	nodes := prometheus.NewDesc(prefix+"nodes", "Nodes, by state.", []string{"state"}, nil)
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		// A gauge of zero can be alerted on, and a missing one cannot.
		gauges := func(desc *prometheus.Desc, counts map[string]int, always ...string) {
			all := map[string]int{}
			for _, state := range always {
				all[state] = 0
			}
			maps.Copy(all, counts)
			for state, count := range all {
				out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count), state)
			}
		}
		now := stats()
		gauges(sandboxes, now.Sandboxes, "running")
		gauges(nodes, now.Nodes, "online", "offline")
	}))
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
