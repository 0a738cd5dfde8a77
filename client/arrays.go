package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// Array is what a job with many tasks has beside the counts in [Job.Tasks].
type Array struct {
	Size     int      `json:"size"`
	Throttle *int     `json:"throttle" doc:"The most tasks that run at once"`
	Packed   bool     `json:"packed" doc:"Its tasks share pilots; otherwise each has one of its own"`
	MeanS    *float64 `json:"mean_s" doc:"How long a task has run on average"`

	FailedIDs   *string `json:"failed_ids" doc:"As ranges, such as 3,7-9; a long list is cut, and ends with ..."`
	LostIDs     *string `json:"lost_ids" doc:"As failed_ids"`
	FirstFailed *Task   `json:"first_failed,omitempty" doc:"The failed task that comes first, whose exit code the array has"`
}

// Task is one of an array's.
type Task struct {
	ID       int      `json:"id"`
	State    JobState `json:"state" enum:"pending,running,succeeded,failed,cancelled,lost"`
	ExitCode *int     `json:"exit_code" doc:"124 at the time limit; null unless it has succeeded or failed"`
	Reason   *string  `json:"reason"`
	TookS    *float64 `json:"took_s"`
}

// Lines is a file that the broker has taken, to make a task of each line.
type Lines struct {
	ID    string `json:"id" doc:"For the lines of one job, within a day"`
	Count int    `json:"count" doc:"Without the blank ones"`
}

// Task returns one of an array's tasks.
func (c *Client) Task(ctx context.Context, array string, id int) (Task, error) {
	return call[Task](ctx, c, http.MethodGet, jobPath(array)+"/tasks/"+strconv.Itoa(id), nil)
}

// Retry starts a job again that has ended without success, under the same id. Of an array, only the
// tasks that have not succeeded run.
func (c *Client) Retry(ctx context.Context, id string) (Job, error) {
	return call[Job](ctx, c, http.MethodPost, jobPath(id)+"/retry", nil)
}

// SendLines hands the broker a text file for [JobSpec.Lines]. Errors speak of it by name.
func (c *Client) SendLines(ctx context.Context, name string, text io.Reader) (Lines, error) {
	return call[Lines](ctx, c, http.MethodPost, "/lines?name="+url.QueryEscape(name), &body{"application/octet-stream", io.NopCloser(text)})
}
