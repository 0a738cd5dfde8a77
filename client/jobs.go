package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// JobState is where a job stands.
type JobState string

// The states of a job.
const (
	Pending    JobState = "pending"
	Running    JobState = "running"
	Cancelling JobState = "cancelling"
	Succeeded  JobState = "succeeded"
	Failed     JobState = "failed"
	Cancelled  JobState = "cancelled"
	Lost       JobState = "lost"
)

// Final reports whether a job in this state has ended.
func (s JobState) Final() bool { return s == Succeeded || s == Failed || s == Cancelled || s == Lost }

// ExitTimeLimit is the exit code of a job that reached its time limit.
const ExitTimeLimit = 124

// Job is a job and what has become of it.
type Job struct {
	ID       string   `json:"id"`
	User     string   `json:"user"`
	Project  *string  `json:"project"`
	GlobalID string   `json:"global_id" doc:"The same at every broker that it is handed to"`
	Name     string   `json:"name"`
	Command  []string `json:"command"`
	State    JobState `json:"state" enum:"pending,running,cancelling,succeeded,failed,cancelled,lost"`
	ExitCode *int     `json:"exit_code" doc:"124 at the time limit; null for a job that was refused, cancelled or lost"`
	Reason   *string  `json:"reason" doc:"Why it ended as it did, or what is holding it up"`

	Site     *string `json:"site"`
	Slot     string  `json:"slot"`
	Dir      *string `json:"dir" doc:"The folder that it runs in, at the site"`
	Attempts int     `json:"attempts"`

	SubmittedAt time.Time  `json:"submitted_at"`
	StartedAt   *time.Time `json:"started_at"`
	EndedAt     *time.Time `json:"ended_at"`
	Forecast    *Outlook   `json:"forecast" doc:"The earliest of its bids'; null unless it waits in a queue"`

	Window
	WaitsFor    *string   `json:"waits_for" doc:"The path that has yet to appear"`
	Awaits      []string  `json:"awaits" doc:"The jobs that have yet to succeed before it starts"`
	Pool        *string   `json:"pool"`
	SlotState   SlotState `json:"slot_state" enum:"bound,acquired,active,released,missed,cancelled"`
	Probability *float64  `json:"probability" doc:"That its slot starts in time; null where no odds were quoted"`
	Warning     *string   `json:"warning" doc:"Set while those odds are below the slot's promise"`
	Series      *string   `json:"series" doc:"The slot of the first occurrence, if the job repeats"`
	Agreement   *string   `json:"agreement" doc:"That of its slot, if that has a set time"`
	News        []Event   `json:"news,omitzero" doc:"The events about its agreement and its budget. Lists leave them out"`

	Tasks  map[JobState]int `json:"tasks" doc:"How many of its tasks are in each state"`
	Array  *Array           `json:"array,omitempty"`
	Bids   []Bid            `json:"bids" doc:"Of an array, the latest that were made for it; of a job that waits in a pool, the pool's too. Lists leave both out"`
	Queues []Verdict        `json:"queues" doc:"Why each queue was or was not chosen"`

	Placing           bool     `json:"placing" doc:"The broker is still submitting its bids"`
	Notices           []string `json:"notices" doc:"About bringing its results back"`
	ResultsHeld       bool     `json:"results_held" doc:"Its outputs come back to the broker, from which they can be fetched"`
	ResultsIncomplete bool     `json:"results_incomplete" doc:"A result is at the site and could not be saved"`
}

// Bid is one try at getting machines from one queue.
type Bid struct {
	ID          string   `json:"id"`
	Part        int      `json:"part,omitempty" doc:"Among a slot's bids, the part that it is for, from 1"`
	Site        string   `json:"site"`
	Queue       string   `json:"queue"`
	NativeID    *string  `json:"native_id" doc:"The scheduler's id for it"`
	State       string   `json:"state" enum:"staging,staged,submitting,unknown,queued,starting,ready,running,closing,finished,cancelled,refused,failed,expired"`
	NativeState *string  `json:"native_state" doc:"As the scheduler last showed it"`
	Reason      *string  `json:"reason" doc:"The scheduler's while it waits, and afterwards why it ended"`
	IdleS       float64  `json:"idle_s" doc:"How long it held machines with nothing to run"`
	Standing    bool     `json:"standing_grant" doc:"It will run the job even with no broker present"`
	SignedCores int      `json:"signed_cores,omitempty" doc:"How many cores its site has signed for"`
	Nodes       []string `json:"nodes"`
	Folder      *string  `json:"folder" doc:"Its own, at the site, with the pilot's script and log"`
	Notices     []string `json:"notices" doc:"What of the script is replaced at this site"`
	Copy        *Copy    `json:"copy" doc:"Null unless files are being copied"`
	Forecast    *Outlook `json:"forecast" doc:"Null unless it waits"`

	CreatedAt time.Time  `json:"created_at"`
	UpAt      *time.Time `json:"up_at" doc:"When it first had its machines"`
	StartedAt *time.Time `json:"started_at" doc:"When it began to run the job, or to hold the slot; null unless it has won"`
	EndedAt   *time.Time `json:"ended_at"`
}

// Copy is the progress of a copy to or from a site.
type Copy struct {
	_ struct{} `nullable:"true"`

	DoneBytes  int64 `json:"done_bytes"`
	TotalBytes int64 `json:"total_bytes"`
}

// Verdict is a decision about a queue, or about a whole site, with its reason.
type Verdict struct {
	Site     string  `json:"site"`
	Queue    *string `json:"queue"`
	Decision string  `json:"decision" enum:"chosen,spare,deferred,rejected"`
	Reason   *string `json:"reason"`
}

// Explanation is a job with its history.
type Explanation struct {
	Job
	Events []Event `json:"events"`
}

// Event is one line of a job's history.
type Event struct {
	At      time.Time `json:"at"`
	Kind    string    `json:"kind"`
	Bid     *string   `json:"bid"`
	Message string    `json:"message"`
	Breach  string    `json:"breach,omitempty" doc:"That a warning or a violation is about"`
}

// JobList is a page of jobs, newest first.
type JobList struct {
	Jobs []Job   `json:"jobs"`
	Next *string `json:"next" doc:"Pass as before to get the next page"`
}

// Job returns a job.
func (c *Client) Job(ctx context.Context, id string) (Job, error) {
	return call[Job](ctx, c, http.MethodGet, jobPath(id), nil)
}

// Explain returns a job with its history.
func (c *Client) Explain(ctx context.Context, id string) (Explanation, error) {
	return call[Explanation](ctx, c, http.MethodGet, jobPath(id)+"/explanation", nil)
}

// Cancel asks for a job to be ended, and returns it as it then is. A job that has ended stays as it is.
// If it repeats, its later occurrences are cancelled too: [Client.Skip] leaves those.
func (c *Client) Cancel(ctx context.Context, id string) (Job, error) {
	return call[Job](ctx, c, http.MethodPost, jobPath(id)+"/cancel", nil)
}

func jobPath(id string) string { return "/jobs/" + url.PathEscape(id) }
