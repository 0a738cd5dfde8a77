package model

import (
	"slices"
	"time"
)

// Topic is a kind of thing that somebody may want to be told of.
type Topic string

// The topics. A slot starts when it is acquired.
const (
	TopicStarted   Topic = "started"
	TopicEnded     Topic = "ended"
	TopicFailed    Topic = "failed" // an end that is no success
	TopicAtRisk    Topic = "at-risk"
	TopicViolation Topic = "violation"
	TopicExpiring  Topic = "expiring" // a credential
)

// Topics lists them all.
var Topics = []Topic{TopicStarted, TopicEnded, TopicFailed, TopicAtRisk, TopicViolation, TopicExpiring}

// Subscription asks for notifications.
type Subscription struct {
	// Target is an http or https URL, or mailto: and an address. In the settings it may be exec: and a command.
	Target string  `json:"target"`
	Topics []Topic `json:"topics,omitzero"` // empty for all
}

// The prefixes of the targets that are no webhooks.
const (
	MailTo = "mailto:"
	Exec   = "exec:"
)

// Wants reports whether it asks for a topic.
func (s Subscription) Wants(t Topic) bool {
	return len(s.Topics) == 0 || slices.Contains(s.Topics, t) || t == TopicFailed && slices.Contains(s.Topics, TopicEnded)
}

// Lane is where letters go, one at a time, and who sends them there. The settings have no Sender.
type Lane struct{ Sender, Target string }

// Letter is one notification to one target.
type Letter struct {
	Lane  `json:"-"`
	Row   int64 `json:"-"` // in the outbox
	Tries int   `json:"-"`

	ID      string    `json:"id"` // the same in each try, so that its receiver can tell a repeat
	At      time.Time `json:"at"`
	Subject string    `json:"subject"`
	Body    string    `json:"body"` // JSON
}
