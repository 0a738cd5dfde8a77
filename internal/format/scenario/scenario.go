// Package scenario reads the file that describes a simulation: its sites, their faults, the workloads
// and the policies to compare. It opens no log.
package scenario

import (
	"fmt"
	"time"

	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

// MaxLag is the longest reaction time, and the longest delay.
const MaxLag = time.Hour

// Scenario is a simulation, validated and with its defaults filled in.
type Scenario struct {
	File     string
	Title    string
	Seed     uint64
	Days     int // keep the jobs of each workload's first so many days; 0 keeps all
	Reaction time.Duration

	Policies []model.Policy // each once, and never empty
	Strategy model.Strategy // their settings; set its Policy to each in turn

	Sites     []Site     // never empty
	Workloads []Workload // never empty
}

// Site is a cluster with one queue.
type Site struct {
	Line      int
	Name      string
	Cores     int    // 0 only if a workload there has a log, whose size it takes
	Scheduler string // easy, fcfs or conservative
	Poll      time.Duration
	MaxBids   int  // 0 for no limit
	Private   bool // it shows a user only their own jobs
	Faults    Faults
}

// Faults is how a site misbehaves.
type Faults struct {
	Outages     []Outage      // in order of their starts; those of one kind don't overlap
	Refusals    float64       // the share of submissions that it turns down for now
	LostReplies float64       // the share of calls that are carried out and not answered
	Delay       time.Duration // the longest that a call takes
}

// Outage is a time when a site's scheduler is down, or only the link to it.
type Outage struct {
	At, For time.Duration
	Link    bool
}

// Workload is the jobs of one site's users. It has a Log or is Synthetic, and never both.
type Workload struct {
	Line      int
	Home      int    // the index of its site
	Log       string // a path that is ready to open
	Cores     int    // of the machine that the log comes from; 0 to take the log's word
	Synthetic *Synthetic
	Brokered  float64 // the share of its jobs that go through the broker
	Shift     time.Duration
}

// Synthetic asks for jobs to be made up.
type Synthetic struct {
	Jobs int
	Load float64 // the share of their site's capacity that they ask for
}

// Load reads the file at path.
func Load(path string) (*Scenario, error) {
	data, err := yamldoc.ReadFile(path)
	if err != nil {
		return nil, yamldoc.Unreadable(path, "a scenario", err)
	}
	return Parse(path, data)
}

// Parse reads the contents of the scenario at path. A mistake is a [*model.InvalidError].
func Parse(path string, data []byte) (*Scenario, error) {
	s := &Scenario{File: path, Seed: 1, Policies: []model.Policy{model.Isolated, model.Race}, Strategy: model.DefaultStrategy()}
	if err := yamldoc.Decode(path, data, (&reader{Scenario: s}).decode); err != nil {
		return nil, err
	}
	return s, nil
}

// Errorf blames a line of the scenario for a mistake that shows later, such as a missing log.
func (s *Scenario) Errorf(line int, format string, args ...any) error {
	return &model.InvalidError{File: s.File, Line: line, Msg: fmt.Sprintf(format, args...)}
}
