package client

import (
	"context"
	"time"
)

// JobSpec is a job to submit: a command, or a batch script. The other fields override the script's
// directives; left at zero they state nothing.
type JobSpec struct {
	Name string `json:"name,omitempty"`
	// Command is the program and its arguments, or with Script, only the script's arguments.
	Command []string `json:"command,omitempty" doc:"The program and its arguments, or only the arguments of a script"`
	Script  *Script  `json:"script,omitempty"`

	// Cores alone is one process on one node. With Nodes or Tasks they are shared out evenly.
	Cores       int     `json:"cores,omitempty" doc:"In all"`
	Nodes       int     `json:"nodes,omitempty"`
	Tasks       int     `json:"ntasks,omitempty"`
	MemoryBytes int64   `json:"memory_bytes,omitempty" doc:"On each node"`
	GPUs        int     `json:"gpus,omitempty" doc:"In all"`
	GPUType     string  `json:"gpu_type,omitempty"`
	Features    string  `json:"features,omitempty" doc:"As in Slurm's --constraint"`
	Exclusive   bool    `json:"exclusive,omitempty"`
	TimeS       float64 `json:"time_s,omitempty"`

	Sites []string `json:"sites,omitempty" doc:"The only sites to bid at"`
	// Policy is how to choose among the queues that fit. Empty is the broker's default.
	Policy string   `json:"policy,omitempty" doc:"One of isolated, random, least-loaded, rank, earliest, race; with at or by, one of planned, grs, all"`
	Needs  []string `json:"needs,omitempty" doc:"Names that a site must have under paths"`
	Check  string   `json:"check,omitempty" doc:"A shell command that must succeed in an allocation before the job starts there"`
	Image  string   `json:"image,omitempty" doc:"The container image that the job and its check run in"`

	Security int    `json:"security,omitempty" doc:"The lowest level that its site may have"`
	OS       string `json:"os,omitempty" doc:"The system that its site must run, such as linux or macos"`
	// Budget is an exact decimal, such as "12.50".
	Budget     string   `json:"budget,omitempty" example:"12.50" doc:"The most that it may cost, with all its tasks and attempts; needs a time limit"`
	Prefer     string   `json:"prefer,omitempty" doc:"cheapest, soonest, or an expression over a queue's facts that should be true or high"`
	Require    string   `json:"require,omitempty" doc:"An expression over a queue's facts that must be true"`
	Properties []string `json:"properties,omitempty" doc:"Capabilities that its site must have"`
	Split      bool     `json:"split,omitempty" doc:"A slot's width may be shared out over any sites that sign, and not only over one pool of hosts"`

	// SubmitDir is the absolute path, on the broker's machine, that Inputs start from and Outputs
	// come back to. With none, and for any user on the network, the broker holds the job's files: Inputs are
	// then names in Upload, and [Client.Results] gets the Outputs.
	SubmitDir string   `json:"submit_dir,omitempty" doc:"An absolute path on the broker's machine; only for the broker's own account"`
	Upload    string   `json:"upload,omitempty" doc:"The id of files that have been sent, which inputs are names in"`
	SubmitEnv []string `json:"submit_env,omitempty" doc:"K=V; the environment that travels to sites on the broker's machine"`
	Env       []string `json:"env,omitempty" doc:"K=V; set at every site"`
	Chdir     string   `json:"chdir,omitempty" doc:"A folder that is already at the site"`
	Inputs    []string `json:"inputs,omitempty" doc:"Each a path, a URL or NAME=URL"`
	Outputs   []string `json:"outputs,omitempty" doc:"Each a glob, or GLOB=URL"`

	Project    string   `json:"project,omitempty" doc:"What it is charged to besides its user"`
	Credential string   `json:"credential,omitempty" doc:"The name of the user's credentials to log in with"`
	Notify     []string `json:"notify,omitempty" doc:"Each a webhook's URL, or an e-mail address"`
	NotifyOn   []string `json:"notify_on,omitempty" doc:"Any of started, ended, failed, at-risk and violation; default: all"`

	Retries  int  `json:"retries,omitempty" doc:"How often the job may be started again after it fails or is lost"`
	Attended bool `json:"attended,omitempty" doc:"Do without a standing grant: the job starts only while the broker runs"`

	// At is the start. By is the latest finish and NotBefore the earliest start, which go together.
	At        time.Time `json:"at,omitzero" doc:"The start"`
	By        time.Time `json:"by,omitzero" doc:"The latest finish"`
	NotBefore time.Time `json:"not_before,omitzero" doc:"The earliest start"`
	EveryS    float64   `json:"every_s,omitempty" doc:"Repeat it so often; needs at or by"`
	Zone      string    `json:"zone,omitempty" doc:"The time zone of the times in its file, and whose clocks a repeat of whole days keeps to; default: the broker's"`
	WaitFor   string    `json:"wait_for,omitempty" doc:"A path on the broker's machine that must exist before the inputs are copied and the job starts"`

	Confidence  float64 `json:"confidence,omitempty" doc:"The chance of starting in time below which it is refused; default: as in config.yaml"`
	BestEffort  bool    `json:"best_effort,omitempty" doc:"Go ahead whatever the odds"`
	Unattended  bool    `json:"unattended,omitempty" doc:"Hand one bid to its scheduler now, so that it starts with no broker present"`
	Reservation string  `json:"reservation,omitempty" doc:"An existing reservation to run in"`
	Slot        string  `json:"slot,omitempty" doc:"A booked slot to run in: s3, or a part of it, as s3/2 or s3/NAME"`

	// With Array or Lines, the other fields describe one task.
	Array string   `json:"array,omitempty" doc:"The ids of its tasks and how many may run at once, as in 1-100:2,200%10; with lines, only the latter"`
	Lines string   `json:"lines,omitempty" doc:"The id of lines that have been sent: a task for each"`
	Pack  bool     `json:"pack,omitempty" doc:"Run the tasks in shared pilots although the script calls srun or scontrol, or may be requeued"`
	Pool  string   `json:"pool,omitempty" doc:"Share pilots with the other jobs that name this pool"`
	After []string `json:"after,omitempty" doc:"The jobs that must succeed first"`

	// Key makes submitting safe to repeat: a second submission with the same key returns the first job.
	Key string `json:"idempotency_key,omitempty" maxLength:"200"`
}

// Script is a Slurm batch script or a WS-Agreement offer, or for a booking, a vgDL file too.
type Script struct {
	Name    string `json:"name" doc:"Its file name, for messages"`
	Content []byte `json:"content"`
}

// Submission is the answer to a submission.
type Submission struct {
	ID      string   `json:"id"`
	Notices []string `json:"notices" doc:"What the user should know about the request"`
	Slot    *Slot    `json:"slot,omitempty" doc:"The job's slot, with its promise, if it has a set time"`
}

// Made returns the job's id.
func (s Submission) Made() string { return s.ID }

// Submit submits a job. Once it has returned, the job survives any crash.
func (c *Client) Submit(ctx context.Context, spec JobSpec) (Submission, error) {
	return post[Submission](ctx, c, "/jobs", spec)
}
