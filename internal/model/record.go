package model

import "time"

// RecordKind says what a pilot's record reports.
type RecordKind string

// The kinds of record, in the order in which a life writes them.
const (
	RecordUp      RecordKind = "up"
	RecordReady   RecordKind = "ready"
	RecordStarted RecordKind = "started"
	RecordTasks   RecordKind = "tasks"  // a runner's progress
	RecordEnding  RecordKind = "ending" // the scheduler has begun to end the allocation
	RecordEnded   RecordKind = "ended"
	RecordLeft    RecordKind = "left"
)

// Cause says why a job ended, or why a pilot left.
type Cause string

// The causes.
const (
	CauseExit      Cause = "exit"      // the job ended by itself
	CauseTimeLimit Cause = "timelimit" // the job ran out of time
	CauseDismissed Cause = "dismissed" // the broker took the bid back
	CauseRevoked   Cause = "revoked"   // the site took the allocation away
	CauseRequeued  Cause = "requeued"  // the scheduler will start the bid again
	CauseIdle      Cause = "idle"      // no grant came in time
	CauseUnfit     Cause = "unfit"     // the job's check failed
	CauseBroken    Cause = "broken"    // the pilot could not do its work
)

// Record is one entry in the journal of a pilot's life.
type Record struct {
	Life string     `json:"life"`
	Seq  int        `json:"seq"` // from 1, without gaps
	At   time.Time  `json:"at"`
	Kind RecordKind `json:"kind"`

	NativeID string   `json:"native_id,omitzero"` // up
	Nodes    []string `json:"nodes,omitzero"`     // up
	Cores    int      `json:"cores,omitzero"`     // up: on all of them
	Lanes    int      `json:"lanes,omitzero"`     // up: those that a runner has room for

	Progress *Progress `json:"progress,omitzero"` // tasks

	Grant GrantID  `json:"grant,omitzero"` // started, tasks, ending, ended
	Run   int      `json:"run,omitzero"`   // started, ending, ended
	Files []string `json:"files,omitzero"` // started

	Result *Result `json:"result,omitzero"` // ended
	Bill   *Bill   `json:"bill,omitzero"`   // ended, at a peer
	Cause  Cause   `json:"cause,omitzero"`  // ending, left
	Detail string  `json:"detail,omitzero"` // left
}

// Result is how one run of a job ended.
type Result struct {
	Cause    Cause  `json:"cause"`
	ExitCode int    `json:"exit_code"` // 128 and the signal's number for a job that one killed
	Detail   string `json:"detail,omitzero"`
	// Continues is set when the grant passes to the bid's next life, so that this is no outcome.
	Continues bool `json:"continues,omitzero"`
}

// Report is news from a bid's folder.
type Report struct {
	Bid     BidID
	Records []Record // with times on the broker's clock
	// Beat is the pilot's count of heartbeats. It is alive if the count changes.
	Beat int
	// Vanished is set when the folder is gone.
	Vanished bool
	// Exited is set once a guest's host has seen its pilot exit, or has decided never to start it.
	Exited bool
	// Log is the end of what the pilot and the scheduler printed. It is read only on request.
	Log string
}
