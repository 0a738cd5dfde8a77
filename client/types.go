package client

import "time"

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

// Site is a site and what has been discovered about it.
type Site struct {
	Name       string      `json:"name"`
	Kind       string      `json:"kind"`
	SSH        *string     `json:"ssh"`
	URL        *string     `json:"url"`
	PollS      float64     `json:"poll_s"`
	State      string      `json:"state" enum:"untried,up,unavailable,unreachable,needs-login"`
	Reason     *string     `json:"reason" doc:"Why it is not up"`
	Denied     *string     `json:"denied" doc:"Why the caller may not use it"`
	Retired    bool        `json:"retired" doc:"It has left config.yaml, and its last bids are being seen out"`
	Scheduler  *string     `json:"scheduler"`
	Queues     []string    `json:"queues" doc:"Those in its settings"`
	Partitions []Partition `json:"partitions"`
	LiveBids   int         `json:"live_bids"`
	Cooling    []Verdict   `json:"cooling" doc:"Queues that are not asked for now"`
	Forecasts  Learning    `json:"forecasts"`
	Notices    []string    `json:"notices"`

	Capabilities []string      `json:"capabilities" doc:"Declared and discovered"`
	Slowdown     float64       `json:"slowdown" doc:"The mean of its recent jobs, bounded at 10 s"`
	Reliability  []Reliability `json:"reliability"`

	Pool            *string          `json:"pool" doc:"The pool of hosts that it is a machine of"`
	Security        int              `json:"security"`
	OS              *string          `json:"os"`
	Speed           float64          `json:"speed" doc:"Of its cores, beside those that time limits are stated for"`
	Price           Price            `json:"price"`
	QueuePrices     map[string]Price `json:"queue_prices" doc:"Of the queues that have their own"`
	ContractsKept   int              `json:"contracts_kept" doc:"In the last 30 days"`
	ContractsBroken int              `json:"contracts_broken" doc:"In the last 30 days"`
	Capacity        *Capacity        `json:"capacity" doc:"Null unless it signs agreements"`
}

// Reliability is how the jobs with a property have fared at a site. The counts fade by half each day.
type Reliability struct {
	Property  *string `json:"property" doc:"Null for the jobs that have none"`
	Succeeded float64 `json:"succeeded"`
	Failed    float64 `json:"failed"`
	Chance    float64 `json:"chance" doc:"That the next gets through"`
}

// Price is what a queue charges, in exact decimals.
type Price struct {
	CoreHour string `json:"core_hour" example:"0.05"`
	GPUHour  string `json:"gpu_hour" example:"1.20"`
}

// Capacity is what a signing site has free over time, as it last published it.
type Capacity struct {
	_ struct{} `nullable:"true"`

	Cores int    `json:"cores"`
	Free  []Free `json:"free" doc:"In order of time; the last holds for ever"`
}

// Free is how many cores are free from a time on.
type Free struct {
	From  time.Time `json:"from"`
	Cores int       `json:"cores"`
}

// SiteUp is the state of a site that can be used.
const SiteUp = "up"

// Partition is a set of a site's nodes.
type Partition struct {
	Name      string   `json:"name"`
	Default   bool     `json:"default"`
	MaxTimeS  *float64 `json:"max_time_s"`
	Cores     int      `json:"cores"`
	FreeCores int      `json:"free_cores"`
	Shapes    []Shape  `json:"shapes"`
}

// Shape is a group of nodes that are alike.
type Shape struct {
	Nodes       int            `json:"nodes"`
	Cores       int            `json:"cores"`
	MemoryBytes *int64         `json:"memory_bytes"`
	GPUs        map[string]int `json:"gpus" doc:"By type"`
	Features    []string       `json:"features"`
}

// SiteList is all the sites, in order of preference.
type SiteList struct {
	Sites []Site `json:"sites"`
}

// Broker describes the running broker.
type Broker struct {
	Version string `json:"version"`
	PID     int    `json:"pid"`
}

// Stopped is the answer of a broker that is told to stop.
type Stopped struct {
	Broker
	Slots []Slot `json:"slots" doc:"Those that need a broker, now or later"`
}

// Stopping is the last event of a watch when the broker has been told to stop.
type Stopping struct{}
