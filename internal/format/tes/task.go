// Package tes is the task of the GA4GH Task Execution Service, version 1.1: its types, and its reading and
// writing as a job.
package tes

import "time"

// Task is a task as it is submitted and shown. Clients of version 1.0 fail on fields that they do not know, so
// what is not set is left out.
type Task struct {
	ID          string            `json:"id,omitempty"`
	State       State             `json:"state,omitempty"`
	Name        string            `json:"name,omitempty"`
	Description string            `json:"description,omitempty"`
	Inputs      []Input           `json:"inputs,omitempty"`
	Outputs     []Output          `json:"outputs,omitempty"`
	Resources   *Resources        `json:"resources,omitempty"`
	Executors   []Executor        `json:"executors,omitempty"`
	Volumes     []string          `json:"volumes,omitempty"`
	Tags        map[string]string `json:"tags,omitempty"`
	Logs        []TaskLog         `json:"logs,omitempty"`
	CreatedAt   string            `json:"creation_time,omitempty"`
}

// State is where a task stands.
type State string

// The states that Berth shows. It takes any from a service.
const (
	Queued        State = "QUEUED"
	Running       State = "RUNNING"
	Complete      State = "COMPLETE"
	ExecutorError State = "EXECUTOR_ERROR"
	SystemError   State = "SYSTEM_ERROR"
	Canceled      State = "CANCELED"
)

// States lists all that the standard has.
var States = []State{"UNKNOWN", Queued, "INITIALIZING", Running, "PAUSED", Complete, ExecutorError, SystemError, Canceled, "PREEMPTED", "CANCELING"}

// Final reports whether a task in this state has ended.
func (s State) Final() bool {
	return s == Complete || s == ExecutorError || s == SystemError || s == Canceled || s == "PREEMPTED"
}

// The types of an input or an output.
const (
	File      = "FILE"
	Directory = "DIRECTORY"
)

// Input is a file or a folder that a task reads.
type Input struct {
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	URL         string `json:"url,omitempty"`
	Path        string `json:"path"`
	Type        string `json:"type,omitempty"`
	Content     string `json:"content,omitempty"`
	Streamable  bool   `json:"streamable,omitempty"`
}

// Output is one that it writes.
type Output struct {
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	URL         string `json:"url"`
	Path        string `json:"path"`
	PathPrefix  string `json:"path_prefix,omitempty"`
	Type        string `json:"type,omitempty"`
}

// Resources is what a task asks for.
type Resources struct {
	Cores       int               `json:"cpu_cores,omitempty"`
	Preemptible bool              `json:"preemptible,omitempty"`
	RAMGB       float64           `json:"ram_gb,omitempty"`
	DiskGB      float64           `json:"disk_gb,omitempty"`
	Zones       []string          `json:"zones,omitempty"`
	Parameters  map[string]string `json:"backend_parameters,omitempty"`
	Strict      bool              `json:"backend_parameters_strict,omitempty"`
}

// Executor is one command in one image.
type Executor struct {
	Image       string            `json:"image"`
	Command     []string          `json:"command"`
	Workdir     string            `json:"workdir,omitempty"`
	Stdin       string            `json:"stdin,omitempty"`
	Stdout      string            `json:"stdout,omitempty"`
	Stderr      string            `json:"stderr,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	IgnoreError bool              `json:"ignore_error,omitempty"`
}

// TaskLog is one attempt at a task.
type TaskLog struct {
	Logs       []ExecutorLog     `json:"logs"`
	Metadata   map[string]string `json:"metadata,omitempty"`
	StartTime  string            `json:"start_time,omitempty"`
	EndTime    string            `json:"end_time,omitempty"`
	Outputs    []OutputLog       `json:"outputs"`
	SystemLogs []string          `json:"system_logs,omitempty"`
}

// ExecutorLog is how one executor ended. It has the ends of its streams.
type ExecutorLog struct {
	StartTime string `json:"start_time,omitempty"`
	EndTime   string `json:"end_time,omitempty"`
	Stdout    string `json:"stdout,omitempty"`
	Stderr    string `json:"stderr,omitempty"`
	ExitCode  int    `json:"exit_code"`
}

// OutputLog is one file that a task wrote.
type OutputLog struct {
	URL  string `json:"url"`
	Path string `json:"path"`
	Size string `json:"size_bytes"`
}

// List is a page of tasks.
type List struct {
	Tasks []Task `json:"tasks"`
	Next  string `json:"next_page_token,omitempty"`
}

// Time returns a time as the protocol has it.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

// What a task's job has in its folder.
const (
	Root     = "root"            // the tree of the paths that its containers share
	PlanFile = "berth-task.json" // the task, without its URLs and contents
	LogFile  = "berth-task.log"  // a TaskLog, once it has run
)

// The variables that tell a job where berth is at its site, and which container runtime the site's settings name.
const (
	BinaryVariable  = "BERTH_BINARY"
	RuntimeVariable = "BERTH_CONTAINER"
)
