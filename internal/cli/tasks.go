package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// This file tells of the tasks of an array.

var taskStates = []client.JobState{client.Succeeded, client.Failed, client.Lost, client.Cancelled, client.Running, client.Pending}

// countsText gives the counts of the tasks in some states, but for those with none.
func countsText(job client.Job, states ...client.JobState) string {
	var counts []string
	for _, state := range states {
		if n := job.Tasks[state]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, state))
		}
	}
	return strings.Join(counts, ", ")
}

func arrayFields(t *table, job client.Job) {
	a := job.Array
	if a == nil {
		return
	}
	t.field("Tasks", fmt.Sprintf("%d: %s", a.Size, countsText(job, taskStates...)))
	if a.Throttle != nil {
		t.field("At once", fmt.Sprint("at most ", *a.Throttle))
	}
	t.field("Mean run time", lengthText(a.MeanS))
	t.field("Failed", orZero(a.FailedIDs))
	if task := a.FirstFailed; task != nil {
		t.field("First failure", fmt.Sprintf("%s; berth logs %s --task %d", taskText(*task), job.ID, task.ID))
	}
	t.field("Lost", orZero(a.LostIDs))
}

// taskText says where a task stands.
func taskText(task client.Task) string {
	text := fmt.Sprintf("task %d ", task.ID) + map[client.JobState]string{
		client.Pending: "has yet to run", client.Running: "is running", client.Succeeded: "succeeded",
		client.Failed: "failed", client.Cancelled: "was cancelled", client.Lost: "was lost with its pilot",
	}[task.State]
	if task.State == client.Failed {
		text += fmt.Sprint(" with exit code ", orZero(task.ExitCode))
	}
	if task.Reason != nil {
		text += " (" + *task.Reason + ")"
	}
	return text
}

const barWidth = 20

// meter tells how far an array has come.
type meter struct {
	since time.Time // when it was first seen to run
	ended int       // by then
}

func (m *meter) text(job client.Job, bar bool, now time.Time) string {
	size, running := job.Array.Size, job.Tasks[client.Running]
	rest := running + job.Tasks[client.Pending]
	ended := size - rest
	if m.since.IsZero() {
		m.since, m.ended = now, ended
	}

	text := job.ID + ":"
	if full := barWidth * ended / size; bar {
		text = fmt.Sprintf("%s [%s%s]", job.ID, strings.Repeat("=", full), strings.Repeat(" ", barWidth-full))
	}
	text += fmt.Sprintf(" %d/%d done", ended, size)
	if counts := countsText(job, client.Failed, client.Lost, client.Running); counts != "" {
		text += ", " + counts
	}

	// Long tasks end too seldom to give a rate, and short ones spend much of their time in between.
	var left float64
	if mean := orZero(job.Array.MeanS); mean >= 1 && running > 0 {
		left = mean * max(float64(rest)/float64(running)-0.5, 0.5)
	} else if ended > m.ended {
		left = now.Sub(m.since).Seconds() * float64(rest) / float64(ended-m.ended)
	}
	if left > 0 {
		text += ", about " + model.FormatDuration(seconds(min(left, model.MaxDuration.Seconds())).Truncate(time.Second)+time.Second) + " left"
	}
	return text
}
