package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/tes"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

// This file shows jobs as the tasks of TES.

// TESView is how much of a task is shown.
type TESView string

// The views.
const (
	Minimal TESView = "MINIMAL"
	Basic   TESView = "BASIC"
	Full    TESView = "FULL"
)

// TESTask returns a job that was submitted as a task.
func (d *Daemon) TESTask(ctx context.Context, owner string, id model.JobID, view TESView) (tes.Task, error) {
	records, err := d.store.Job(ctx, owner, id)
	if err == nil && records.Jobs[0].Spec.TES == nil {
		err = fmt.Errorf("task %s: %w", id, model.ErrNotFound)
	}
	if err != nil {
		return tes.Task{}, err
	}
	return taskView(records.Jobs[0], view), nil
}

// TESFilter selects tasks. A tag with no value stands for any.
type TESFilter struct {
	store.Filter
	NamePrefix string
	State      tes.State
	Tags       map[string]string
}

func (f TESFilter) admits(j *model.Job) bool {
	if f.State != "" && taskState(j) != f.State {
		return false
	}
	t := submittedTask(j)
	for key, want := range f.Tags {
		if got, has := t.Tags[key]; !has || want != "" && got != want {
			return false
		}
	}
	return strings.HasPrefix(t.Name, f.NamePrefix)
}

// TESTasks returns a page of tasks, newest first.
func (d *Daemon) TESTasks(ctx context.Context, f TESFilter, view TESView) (tes.List, error) {
	list, limit := tes.List{Tasks: []tes.Task{}}, f.Limit
	for f.TES, f.Limit = true, max(limit+1, 100); ; {
		records, err := d.store.Jobs(ctx, f.Filter)
		for _, j := range slices.Backward(records.Jobs) {
			if f.Before = int64(j.ID); !f.admits(j) {
				continue
			}
			if len(list.Tasks) == limit {
				list.Next = list.Tasks[limit-1].ID
				return list, nil
			}
			list.Tasks = append(list.Tasks, taskView(j, view))
		}
		if err != nil || len(records.Jobs) < f.Limit {
			return list, err
		}
	}
}

func submittedTask(j *model.Job) (t tes.Task) {
	_ = json.Unmarshal(j.Spec.TES, &t) // Berth wrote it
	return t
}

// taskState has no state that a client of version 1.0 lacks. A task is cancelled only once it has stopped.
func taskState(j *model.Job) tes.State {
	switch r := j.Result; {
	case j.State == model.JobPending, j.State == model.JobCancelling && j.Attempts == 0:
		return tes.Queued
	case !j.State.Final():
		return tes.Running
	case j.State == model.JobCancelled:
		return tes.Canceled
	case j.State == model.JobSucceeded && !j.Delivery.Incomplete:
		return tes.Complete
	case j.State == model.JobFailed && r != nil && (r.Cause == model.CauseExit || r.Cause == model.CauseTimeLimit):
		return tes.ExecutorError
	}
	return tes.SystemError
}

// maxTaskLog is read of what a site says of a task.
const maxTaskLog = 16 << 20

func taskView(j *model.Job, view TESView) tes.Task {
	if view == Minimal {
		return tes.Task{ID: j.ID.String(), State: taskState(j)}
	}
	t := submittedTask(j)
	t.ID, t.State, t.CreatedAt = j.ID.String(), taskState(j), tes.Time(j.SubmittedAt)
	var log tes.TaskLog
	if f, err := os.Open(filepath.Join(cmp.Or(j.Spec.ResultDir, j.Spec.SubmitDir), tes.LogFile)); err == nil {
		defer f.Close()
		_ = json.NewDecoder(io.LimitReader(f, maxTaskLog)).Decode(&log) // then there is none
	}
	if code := exitCode(j); code != nil && len(log.Logs) == 0 { // engines look for the code there
		log.Logs = []tes.ExecutorLog{{ExitCode: *code}}
	}
	log.Logs, log.Outputs, log.StartTime = list(log.Logs), list(log.Outputs), tes.Time(j.StartedAt)
	if log.SystemLogs = append(log.SystemLogs, j.Delivery.Notices...); j.State.Final() {
		log.EndTime = tes.Time(j.EndedAt)
	}
	if j.Reason != "" {
		log.SystemLogs = append(log.SystemLogs, j.Reason)
	}
	if j.Site != "" {
		log.Metadata = map[string]string{"site": j.Site, "attempts": fmt.Sprint(j.Attempts)}
	}
	if view == Basic {
		log.SystemLogs = nil
		for i := range log.Logs {
			log.Logs[i].Stdout, log.Logs[i].Stderr = "", ""
		}
		for i := range t.Inputs {
			t.Inputs[i].Content = ""
		}
	}
	if j.Attempts > 0 || j.State.Final() {
		t.Logs = []tes.TaskLog{log}
	}
	return t
}

// SubmitTask takes a task in, as any other job.
func (d *Daemon) SubmitTask(ctx context.Context, owner, key string, document []byte) (client.Submission, error) {
	if !tes.Is("task", document) { // it would be run as a script
		return client.Submission{}, model.Invalidf("want a task, as a JSON object")
	}
	return d.Submit(ctx, owner, client.JobSpec{Script: &client.Script{Name: "task", Content: document}, Key: key})
}
