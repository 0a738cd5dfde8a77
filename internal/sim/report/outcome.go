// Package report sums up what became of simulated jobs, and writes it as a table, JSON, CSV or a page.
package report

// Outcome is what became of one job. Times are whole seconds from the start of the simulation.
type Outcome struct {
	Home, Workload, Index int32 // its home site, its workload, and its index among that workload's jobs
	Site                  int32 // where it ran, or -1 if it never started
	Cores, Submissions    int32
	Brokered, Lost        bool
	Submit, Start, End    int64
	Idle                  int64 // seconds for which its bids held cores without running it
}

// Started reports whether the job ever ran. Start and End mean nothing otherwise.
func (o *Outcome) Started() bool { return o.Site >= 0 }

// run returns how long the job ran. A lost job may have no end.
func (o *Outcome) run() int64 { return max(o.End-o.Start, 0) }
