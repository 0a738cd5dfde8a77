package client

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Forecast is how long a job would wait in each queue, if it were submitted now.
type Forecast struct {
	Cores   int             `json:"cores" doc:"In all"`
	TimeS   *float64        `json:"time_s"`
	Queues  []QueueForecast `json:"queues" doc:"In order of preference"`
	Notices []string        `json:"notices"`
}

// QueueForecast is the wait in one queue, or why there is no saying.
type QueueForecast struct {
	Site   string  `json:"site"`
	Queue  *string `json:"queue" doc:"Null where the reason holds for the whole site"`
	Wait   *Wait   `json:"wait" doc:"Null where there is a reason"`
	Reason *string `json:"reason" doc:"Why the queue can't serve the job"`
	Hints  []Hint  `json:"hints" doc:"Requests for less that would start much sooner than the job would in any queue"`
}

// Wait is the distribution of a wait.
type Wait struct {
	_ struct{} `nullable:"true"`

	MedianS       float64    `json:"median_s"`
	BoundS        float64    `json:"bound_s" doc:"The wait that holds 95 times in 100"`
	Odds          []Odds     `json:"odds"`
	LittleHistory bool       `json:"little_history" doc:"It rests on few of this queue's own waits"`
	ListedAt      *time.Time `json:"listed_at" doc:"When the queue was last listed; null if it has not been"`
}

// Odds is the chance of starting within some time.
type Odds struct {
	WithinS     float64 `json:"within_s"`
	Probability float64 `json:"probability"`
}

// Hint is a shorter or a narrower request, with its wait.
type Hint struct {
	Cores   int      `json:"cores"`
	TimeS   *float64 `json:"time_s"`
	MedianS float64  `json:"median_s"`
	BoundS  float64  `json:"bound_s"`
}

// Outlook is when a job or a bid that waits will start.
type Outlook struct {
	_ struct{} `nullable:"true"`

	ExpectedStart time.Time `json:"expected_start" doc:"As likely to be beaten as not"`
	StartBound    time.Time `json:"start_bound" doc:"It starts by then 95 times in 100"`
	LittleHistory bool      `json:"little_history" doc:"It rests on few of the queue's own waits"`
	Provisional   bool      `json:"provisional" doc:"The next listing of the queue will replace it"`
}

// Learning is what has been learnt of a site's waits.
type Learning struct {
	Waits        int      `json:"waits" doc:"How many it has learnt from; a burst of jobs counts as a few"`
	BoundsJudged int      `json:"bounds_judged" doc:"How many recent 95% bounds have met their job's real wait"`
	BoundsHeld   *float64 `json:"bounds_held" doc:"The share of them that held"`
	Notice       *string  `json:"notice" doc:"Why it has had to start afresh"`
}

// History says where a site's past jobs come from.
type History struct {
	Site string
	// Log is a job log: SWF, GWF or the output of sacct, plain or gzipped. Nil asks the site's accounting.
	Log     []byte
	LogName string // for messages
	// Force takes the history even if the site has learnt from more waits than it holds.
	Force bool
}

// MaxLogBytes bounds a History's Log.
const MaxLogBytes = 256 << 20

// Import is what came of a History.
type Import struct {
	Site    string        `json:"site"`
	Outcome ImportOutcome `json:"outcome" enum:"learnt,kept,empty,no-accounting"`
	Jobs    int           `json:"jobs" doc:"In the history"`
	Waits   int           `json:"waits" doc:"How many the site's forecasts now rest on"`
	Notices []string      `json:"notices"`
}

// ImportOutcome says whether a history was taken.
type ImportOutcome string

// The outcomes. Only the first changes anything.
const (
	ImportLearnt       ImportOutcome = "learnt"
	ImportKept         ImportOutcome = "kept" // the site has learnt from more than the history holds
	ImportEmpty        ImportOutcome = "empty"
	ImportNoAccounting ImportOutcome = "no-accounting"
)

// Forecast says how long a job would wait, and submits nothing. The job needs no command.
func (c *Client) Forecast(ctx context.Context, spec JobSpec) (Forecast, error) {
	return post[Forecast](ctx, c, "/forecasts", spec)
}

// Import has a site's forecasts start over from its past jobs. It is safe to repeat.
func (c *Client) Import(ctx context.Context, h History) (Import, error) {
	query := url.Values{"force": {strconv.FormatBool(h.Force)}}
	if h.Log == nil {
		return call[Import](ctx, c, http.MethodPost, sitePath(h.Site)+"/import?"+query.Encode(), nil)
	}
	query.Set("file", h.LogName)
	return call[Import](ctx, c, http.MethodPut, sitePath(h.Site)+"/history?"+query.Encode(), &body{"application/octet-stream", bytes.NewReader(h.Log)})
}
