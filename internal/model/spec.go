package model

import (
	"encoding/json"
	"time"
)

// Spec is what the user wants run. It never changes once it is submitted.
type Spec struct {
	Name    string  `json:"name"`
	Request Request `json:"request"`

	// Command is the program and its arguments. With a script, it is the script's file name and
	// its arguments.
	Command []string `json:"command"`
	Script  *Script  `json:"script,omitzero"`

	Sites []string `json:"sites,omitzero"` // empty for any
	Needs []string `json:"needs,omitzero"` // names under a site's paths
	Check string   `json:"check,omitzero"` // a shell command that must succeed in the allocation
	Image string   `json:"image,omitzero"` // the container image that the work and the check run in

	// Security is the lowest level that its site may have, and OS the system that it must run, in lower case.
	Security int    `json:"security,omitzero"`
	OS       string `json:"os,omitzero"`

	// Project is what it is charged to besides its owner, and Credential names the owner's that it logs in with.
	Project    string `json:"project,omitzero"`
	Credential string `json:"credential,omitzero"`

	// Budget is the most that its slot may cost, with all bids and attempts. It needs a time limit.
	Budget *Amount    `json:"budget,omitzero"`
	Prefer Preference `json:"prefer,omitzero"`
	// Properties are capabilities that its site must have, and Wishes those that it should.
	Properties []string `json:"properties,omitzero"`
	Wishes     []string `json:"wishes,omitzero"`
	// Require and Favour are expressions over a queue's facts: one that must hold, and one that should be high.
	Require string `json:"require,omitzero"`
	Favour  string `json:"favour,omitzero"`
	Split   Split  `json:"split,omitzero"` // only for a holder whose tasks are its width

	Env       []string `json:"env,omitzero"`        // K=V, set last
	SubmitEnv []string `json:"submit_env,omitzero"` // the submitter's, for sites on this machine
	SubmitDir string   `json:"submit_dir"`
	// ResultDir is set if the broker holds the job's files for a user elsewhere. Outputs then come back to it.
	ResultDir string   `json:"result_dir,omitzero"`
	Chdir     string   `json:"chdir,omitzero"`   // a folder that is already at the site
	Inputs    []string `json:"inputs,omitzero"`  // paths, absolute or from SubmitDir
	Outputs   []string `json:"outputs,omitzero"` // globs, from the job's folder

	Downloads []Transfer `json:"downloads,omitzero"`
	Uploads   []Transfer `json:"uploads,omitzero"`
	StoreEnv  []string   `json:"store_env,omitzero"` // the submitter's way into S3, which no site gets

	// TES is the task that it was submitted as, if it was.
	TES json.RawMessage `json:"tes,omitzero"`
	// Origin is set for a job that a peer has handed over.
	Origin *Origin `json:"origin,omitzero"`

	Notify []Subscription `json:"notify,omitzero"`

	Policy   Policy `json:"policy,omitzero"` // empty for the broker's own
	Retries  int    `json:"retries,omitzero"`
	Attended bool   `json:"attended,omitzero"` // no standing grant

	Window Window `json:"window,omitzero"`
	// Confidence is the chance of starting in a timed window below which the job is refused, unless
	// BestEffort is set.
	Confidence float64 `json:"confidence,omitzero"`
	BestEffort bool    `json:"best_effort,omitzero"`
	// Unattended hands a bid to its scheduler at once, to begin later, and gives it a standing grant.
	Unattended bool        `json:"unattended,omitzero"`
	Repeat     *Recurrence `json:"repeat,omitzero"`
	// WaitFor is an absolute path on the broker's machine. The job bids, and so its inputs are copied,
	// only once that exists.
	WaitFor    string `json:"wait_for,omitzero"`
	InputBytes int64  `json:"input_bytes,omitzero"` // when it was submitted

	Reservation string `json:"reservation,omitzero"` // one that exists, and that the job must run in
	// Nodes lists the only nodes that may serve the job, by site. At a site that it lacks, any may.
	Nodes map[string][]string `json:"nodes,omitzero"`

	// Hold is set for the holder of a part of a booked slot. It has no command.
	Hold bool `json:"hold,omitzero"`
	// Slot is set for a guest: the booked slot that it runs in, and the part, from 1, if it names one.
	Slot SlotID `json:"slot,omitzero"`
	Part int    `json:"part,omitzero"`
	// Pool names pilots that the owner's jobs share, and that the broker gets and gives back as needed.
	Pool string `json:"pool,omitzero"`
	// After lists the jobs that must succeed first.
	After []JobID `json:"after,omitzero"`

	Array *Array `json:"array,omitzero"`
	// Parent is set for a child of an array, whose spec it otherwise has. It is a runner with at most so
	// many Lanes, each of the size of the request; or with none, it is the one task at the position Task.
	Parent JobID `json:"parent,omitzero"`
	Lanes  int   `json:"lanes,omitzero"`
	Task   int   `json:"task,omitzero"`
}

// Hidden reports whether the job is one of the broker's own making: a holder, or a child of an array.
func (s *Spec) Hidden() bool { return s.Hold || s.Parent != 0 }

// Limit returns the job's time limit, or 0 if it has none of its own.
func (s *Spec) Limit() time.Duration {
	if s.Request.Time == Unlimited {
		return 0
	}
	return s.Request.Time
}

// Run returns how long the job's time limit comes to at a site of that speed. The length of a booked slot
// is the same everywhere.
func (s *Spec) Run(speed float64) time.Duration {
	if s.Hold || speed == 0 {
		return s.Limit()
	}
	return time.Duration(min(float64(s.Limit())/speed, float64(MaxDuration))).Round(time.Millisecond)
}

// At returns the job as a site of that speed must run it: a slow one with a longer time limit, and where
// there is a deadline, an earlier latest start. A fast one keeps the limit, in case it is not so fast.
func (s *Spec) At(speed float64) *Spec {
	more := s.Run(speed) - s.Limit()
	if more <= 0 {
		return s
	}
	slow := *s
	if slow.Request.Time += more; s.Window.Timed() && !s.Window.Fixed() {
		slow.Window.Latest = s.Window.Latest.Add(-more)
	}
	return &slow
}

// End returns when a timed job's slot is over at the latest, or zero if it has no set end.
func (s *Spec) End() time.Time {
	if !s.Window.Timed() || s.Limit() == 0 {
		return time.Time{}
	}
	return s.Window.Latest.Add(s.Limit())
}

// Script is a batch script, and what its directives ask for besides resources.
type Script struct {
	Dialect Dialect `json:"dialect,omitzero"`
	Text    []byte  `json:"text"` // ready to execute: UTF-8, LF line ends, a #! line
	Streams Streams `json:"streams,omitzero"`
	Names   Names   `json:"names,omitzero"`
	Comment string  `json:"comment,omitzero"`
	// Directives are those that Berth does not interpret. Only the sites of its dialect get them.
	Directives []Directive `json:"directives,omitzero"`

	// Restartable is set when the script asks for --requeue, or calls "scontrol requeue".
	Restartable bool `json:"restartable,omitzero"`
	// Warning is how long before its time limit the script asks for a signal, if it asks for one.
	Warning *time.Duration `json:"warning_ns,omitzero"`
	// CallsSrun is set when a command of the script starts with srun, so that it needs Slurm.
	CallsSrun bool `json:"calls_srun,omitzero"`
}

// Streams names the files of a script's standard streams, as Slurm file name patterns.
type Streams struct {
	Stdin  string `json:"stdin,omitzero"`
	Stdout string `json:"stdout,omitzero"`
	Stderr string `json:"stderr,omitzero"` // goes with Stdout when only that is named
	Append bool   `json:"append,omitzero"`
	Apart  bool   `json:"apart,omitzero"` // keeps Stderr from going with Stdout
}

// Names are the things that a script names at one site. Each is honoured at the sites that know
// it, and replaced at the others.
type Names struct {
	Partitions  []string `json:"partitions,omitzero"`
	Account     string   `json:"account,omitzero"`
	QOS         string   `json:"qos,omitzero"`
	Reservation string   `json:"reservation,omitzero"`
	Nodes       []string `json:"nodes,omitzero"`
	Exclude     []string `json:"exclude,omitzero"`
	Parallel    string   `json:"parallel,omitzero"` // a parallel environment of Grid Engine
}

// Directive is one scheduler option, by its long name without the dashes.
type Directive struct {
	Name  string `json:"name"`
	Value string `json:"value,omitzero"` // empty for an option that was given none
	// Plugin is set for an option that is not Slurm's own, so that only some sites know it.
	Plugin bool `json:"plugin,omitzero"`
}

// String returns the directive as one argument of a command line.
func (d Directive) String() string {
	if d.Value == "" {
		return "--" + d.Name
	}
	return "--" + d.Name + "=" + d.Value
}
