package controller

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const metricPrefix = "sandbox_browser_"

var (
	sandboxesGauge = prometheus.NewDesc(metricPrefix+"sandboxes", "Sandboxes, by state.", []string{"state"}, nil)
	nodesGauge     = prometheus.NewDesc(metricPrefix+"nodes", "Nodes, by state.", []string{"state"}, nil)
)

// metrics are registered as one collector. No label holds text from a caller or a page.
type metrics struct {
	*prometheus.Registry
	actions          *prometheus.HistogramVec
	errors, refusals *prometheus.CounterVec
	starts           prometheus.Histogram
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	add := promauto.With(registry)
	return &metrics{
		Registry: registry,
		actions: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: metricPrefix + "action_seconds", Help: "Time that actions took.", Buckets: prometheus.ExponentialBuckets(0.005, 3, 10),
		}, []string{"action"}),
		errors: add.NewCounterVec(prometheus.CounterOpts{
			Name: metricPrefix + "action_errors_total", Help: "Actions that failed.",
		}, []string{"action", "reason"}),
		refusals: add.NewCounterVec(prometheus.CounterOpts{
			Name: metricPrefix + "refusals_total", Help: "Connections that the destination policy denied.",
		}, []string{"target", "reason"}),
		starts: add.NewHistogram(prometheus.HistogramOpts{
			Name: metricPrefix + "sandbox_start_seconds", Help: "Time that sandboxes took to become ready.", Buckets: prometheus.ExponentialBuckets(0.125, 2, 10),
		}),
	}
}

// count times each call, and counts those that fail.
func (m *metrics) count(next Handler) Handler {
	return func(ctx context.Context, call *Call) (action.Reply, error) {
		start := time.Now()
		reply, err := next(ctx, call)
		m.actions.WithLabelValues(nameOf(call)).Observe(time.Since(start).Seconds())
		if failure := failureOf(reply, err); failure != "" {
			m.errors.WithLabelValues(nameOf(call), string(failure)).Inc()
		}
		return reply, err
	}
}

// collectGauges asks no engine. It gives a gauge of zero too, because a missing one cannot be alerted on.
func (c *Controller) collectGauges(out chan<- prometheus.Metric) {
	nodes := map[string]int{"online": 0, "offline": 0}
	for _, node := range c.nodes.List() {
		nodes[node.State]++
	}
	for gauge, counts := range map[*prometheus.Desc]map[string]int{sandboxesGauge: c.sandboxes.Counts(), nodesGauge: nodes} {
		for state, count := range counts {
			out <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, float64(count), state)
		}
	}
}
