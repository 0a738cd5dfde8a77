package model

import (
	"slices"
	"strings"
	"time"
)

// The kinds of capability that have a meaning of their own. A capability is "kind=value", or any one word.
const (
	Middleware     = "middleware"
	JobType        = "job-type"
	FileAccess     = "file-access"
	SchedulingBy   = "policy"
	FaultTolerance = "fault-tolerance"
)

// Capabilities returns a set of them: in lower case, sorted, and each once.
func Capabilities(words ...string) (set []string) {
	for _, word := range words {
		if word = strings.ToLower(strings.TrimSpace(word)); word != "" {
			set = append(set, word)
		}
	}
	slices.Sort(set)
	return slices.Compact(set)
}

// Trials is how the attempts of the jobs with one property have ended at one site. The counts fade from At on.
type Trials struct {
	Site     string    `json:"site"`
	Property string    `json:"property"` // empty for the jobs that have none
	Good     float64   `json:"good"`
	Bad      float64   `json:"bad"`
	At       time.Time `json:"at"`
}

// Failure is an attempt that failed.
type Failure struct {
	Site string `json:"site"`
	// Own is set while it may have been the job's own fault.
	Own bool `json:"own,omitzero"`
}

// Peer is what another broker tells of itself, over all that it lends.
type Peer struct {
	Name         string
	Capabilities []string
	Price        Price // the highest
	Slowdown     float64
}

// Origin is where a job that was handed over comes from.
type Origin struct {
	// Global is the job's id among all brokers: the name of the first, and its id there.
	Global string `json:"global"`
	// Route is the names of the brokers that have had it.
	Route []string `json:"route"`
}

// MaxHops is how often one job may be handed on.
const MaxHops = 3

// HandoverKey begins the idempotency key of a job that was handed over. No user can give one like it.
const HandoverKey = "\npeer "

// Bill is what a peer has charged for a job.
type Bill struct {
	Used Usage  `json:"used,omitzero"`
	Idle Usage  `json:"idle,omitzero"`
	Cost Amount `json:"cost,omitzero"`
}

// GlobalID returns the id among all brokers of a job that has this id at the broker of that name.
func (s *Spec) GlobalID(broker string, id JobID) string {
	if s.Origin != nil {
		return s.Origin.Global
	}
	return broker + "." + id.String()
}

// ForPeer returns what of a job means the same at another broker. Its files are no part of that.
func (s *Spec) ForPeer() *Spec {
	return &Spec{
		Name: s.Name, Request: s.Request, Command: s.Command, Script: s.Script, Env: s.Env, Chdir: s.Chdir,
		Needs: s.Needs, Check: s.Check, Image: s.Image, Security: s.Security, OS: s.OS,
		Properties: s.Properties, Wishes: s.Wishes, Require: s.Require, Favour: s.Favour, Prefer: s.Prefer,
		Budget: s.Budget, Window: s.Window, Confidence: s.Confidence,
	}
}
