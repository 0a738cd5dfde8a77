package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/berth/berth/internal/model"
)

// Census is what a leader holds at one moment.
type Census struct {
	Jobs       map[model.JobState]int
	Agreements map[model.AgreementState]int // those that are not over
	Sites      map[string]Site
	Letters    int // that have yet to be delivered
}

// Site sums up a site over all of its seats.
type Site struct {
	Up       bool // for any of them
	Tried    bool
	LiveBids int
}

func (c *Census) register(registry *prometheus.Registry) {
	gauges := func(name, help, label string) *prometheus.GaugeVec {
		return promauto.With(registry).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{label})
	}
	jobs := gauges("berth_jobs", "Jobs in the store. An array counts once.", "state")
	for _, state := range []model.JobState{
		model.JobPending, model.JobRunning, model.JobCancelling, model.JobSucceeded, model.JobFailed, model.JobCancelled, model.JobLost,
	} {
		jobs.WithLabelValues(string(state)).Set(float64(c.Jobs[state]))
	}
	agreements := gauges("berth_agreements", "Agreements that are not over.", "state")
	for _, state := range []model.AgreementState{model.AgreementPending, model.AgreementActive, model.AgreementViolated} {
		agreements.WithLabelValues(string(state)).Set(float64(c.Agreements[state]))
	}
	promauto.With(registry).NewGauge(prometheus.GaugeOpts{Name: "berth_outbox", Help: "Notifications that have yet to be delivered."}).Set(float64(c.Letters))
	up, bids := gauges("berth_site_up", "Whether the site answered when it was last asked.", "site"), gauges("berth_bids", "Live bids.", "site")
	for name, s := range c.Sites {
		bids.WithLabelValues(name).Set(float64(s.LiveBids))
		if s.Tried {
			up.WithLabelValues(name).Set(number(s.Up))
		}
	}
}
