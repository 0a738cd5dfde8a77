// Package metrics counts what a server does, for Prometheus. No label holds a user, a job or a path, so
// the number of series grows only with the sites.
package metrics

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/berth/berth/internal/model"
)

// Metrics are those of one process. A nil one counts nothing.
type Metrics struct {
	registry *prometheus.Registry

	commits    *prometheus.CounterVec
	commitTime prometheus.Histogram
	events     *prometheus.CounterVec
	requests   *prometheus.CounterVec
	answerTime *prometheus.HistogramVec
	leader     prometheus.Gauge
	takeovers  prometheus.Counter
	settingsOK prometheus.Gauge
}

// New returns metrics that have counted nothing yet.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 2, 15)}
	}
	m := &Metrics{
		registry:   registry,
		commits:    counters("berth_commits_total", "Commits to the store.", "result"),
		commitTime: with.NewHistogram(seconds("berth_commit_seconds", "How long commits took.")),
		events:     counters("berth_events_total", "Events of jobs and slots that were committed.", "kind"),
		requests:   counters("berth_requests_total", "HTTP requests that were answered or forwarded.", "method", "code"),
		answerTime: with.NewHistogramVec(seconds("berth_request_seconds", "How long answers took to begin."), []string{"method"}),
		leader:     with.NewGauge(prometheus.GaugeOpts{Name: "berth_leader", Help: "Whether this server leads."}),
		takeovers:  with.NewCounter(prometheus.CounterOpts{Name: "berth_takeovers_total", Help: "How often this server has begun to lead."}),
		settingsOK: with.NewGauge(prometheus.GaugeOpts{Name: "berth_reload_ok", Help: "Whether the last reload could use the file of settings."}),
	}
	with.NewGauge(prometheus.GaugeOpts{Name: "berth_build_info", Help: "The version.", ConstLabels: prometheus.Labels{"version": version}}).Set(1)
	m.commits.WithLabelValues("ok")
	m.commits.WithLabelValues("failed")
	m.settingsOK.Set(1)
	return m
}

// Committed counts a commit that began at start.
func (m *Metrics) Committed(start time.Time, changed *model.Records, err error) {
	if m == nil {
		return
	}
	m.commitTime.Observe(time.Since(start).Seconds())
	if err != nil {
		m.commits.WithLabelValues("failed").Inc()
		return
	}
	m.commits.WithLabelValues("ok").Inc()
	for _, e := range changed.Events {
		m.events.WithLabelValues(string(e.Kind)).Inc()
	}
}

// Leading notes that the server has begun or ceased to lead.
func (m *Metrics) Leading(leads bool) {
	m.leader.Set(number(leads))
	m.takeovers.Add(number(leads))
}

// Reloaded notes how a reload went.
func (m *Metrics) Reloaded(err error) {
	if m != nil {
		m.settingsOK.Set(number(err == nil))
	}
}

// Requests counts what next answers.
func (m *Metrics) Requests(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.requests, promhttp.InstrumentHandlerTimeToWriteHeader(m.answerTime, next))
}

// Handler serves the metrics, with the figures of a census. While none can be taken, it serves the rest.
func (m *Metrics) Handler(take func(*http.Request) (*Census, error), log *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now := prometheus.NewRegistry()
		if census, err := take(r); err != nil {
			log.Warn("the metrics lack the jobs and the sites", "error", err)
		} else if census != nil {
			census.register(now)
		}
		promhttp.HandlerFor(prometheus.Gatherers{m.registry, now}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

func number(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
