package model

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Site is what the broker knows of a site from its settings.
type Site struct {
	Name string
	Kind string
	// Group is the name in the settings of a pool of machines, each of which is a site.
	Group string
	// Seat is set for a user's own account at the site. Guarded keeps the broker's own from all users but
	// those that it is OpenTo.
	Seat    Seat
	Guarded bool
	OpenTo  []string

	Queues []Queue           // empty to go by what the site describes
	Paths  map[string]string // for --needs
	// NoImages is set where jobs may not have containers.
	NoImages bool
	// Plugins are the scheduler options that this site has on top of the standard ones.
	Plugins []string
	// Attributes is what the settings say of its nodes, in their order.
	Attributes []Declaration

	Capabilities []string // that it declares

	Security int
	OS       string  // in lower case; empty to go by what the site describes
	Speed    float64 // of its cores, beside those that time limits are stated for; 0 counts as 1

	Price     Price
	Prices    map[string]Price // of the queues that have their own, by Queue.String
	Penalty   Penalty
	Allowance *Allowance // which the sites of a group share

	Poll    time.Duration // the least time between two listings
	MaxIdle time.Duration // the longest that a pilot waits for work
	MaxBids int           // the most bids that are live at once
	// Tethered is set where a pilot's folder is in its allocation, so that nothing can be granted in advance.
	Tethered bool
	// Delegate is set where the job itself is handed over, and no pilot of ours runs.
	Delegate bool
	// Retired is set for a site that has left the settings while bids are still there.
	Retired bool
}

// Key tells the site from its other seats.
func (s *Site) Key() string { return s.Seat.At(s.Name) }

// Called reports whether a name is the site's, or its group's.
func (s *Site) Called(name string) bool { return name == s.Name || name == s.Group && name != "" }

// Declaration gives attributes to those of a site's nodes that are in one of Partitions and among
// Nodes. An empty list rules none out.
type Declaration struct {
	Partitions []string            `json:"partitions,omitzero"`
	Nodes      []string            `json:"nodes,omitzero"`
	Values     map[string][]string `json:"values"` // by name, as it was written
}

// Queue is one way into a site.
type Queue struct {
	Partition string `json:"partition,omitzero"`
	Account   string `json:"account,omitzero"`
	QOS       string `json:"qos,omitzero"`
}

// String returns the partition, with the account and the QOS where there are any: "gpu:a1+long".
func (q Queue) String() string {
	s := q.Partition
	if q.Account != "" {
		s += ":" + q.Account
	}
	if q.QOS != "" {
		s += "+" + q.QOS
	}
	return s
}

// SiteState says whether a site can be used.
type SiteState string

// The states of a site.
const (
	SiteUntried     SiteState = "untried"
	SiteUp          SiteState = "up"
	SiteUnavailable SiteState = "unavailable" // it is in reach, but its scheduler does not answer
	SiteUnreachable SiteState = "unreachable"
	SiteNeedsLogin  SiteState = "needs-login"
)

// Description is what a site has, as its driver discovered it.
type Description struct {
	Scheduler  string // with its version, for people
	Slurm      bool   // scripts can call srun, and directives pass through
	Partitions []Partition

	// What the user may name there.
	Accounts     []string
	QOS          []string
	Reservations []Reservation
	// NamesUnknown is set when the site has accounts and QOS, but would not list them. A script's
	// are then left for the scheduler to judge, rather than charging the default account.
	NamesUnknown bool
	// Owner is the [Other.Owner] of the user's own jobs; 0 when that is not known.
	Owner uint64

	// Endless is set where an allocation that states no time has none assumed for it.
	Endless bool
	// Images is set where the scheduler itself runs the pilot in the job's image.
	Images bool
	// OneNodeSlots is set where a holder can start guests on its own node alone.
	OneNodeSlots bool
	// MayReserve is set when the user is allowed to make reservations, and the settings do not forbid it.
	MayReserve bool
	// MissesEnds is set where a crash can make the scheduler keep an allocation whose pilot has left.
	MissesEnds bool

	// Peer is set for another broker.
	Peer *Peer

	// Lag is how long a file may take to show on another of the site's hosts.
	Lag  time.Duration
	Load Load
	// Free is set where the site signs agreements.
	Free *Capacity
	// Startup is set where each bid leases a machine, which takes so long to come up.
	Startup time.Duration
}

// DefaultPartition returns the name of the default partition, or else of the first.
func (d *Description) DefaultPartition() string {
	for i := range d.Partitions {
		if d.Partitions[i].Default {
			return d.Partitions[i].Name
		}
	}
	if len(d.Partitions) > 0 {
		return d.Partitions[0].Name
	}
	return ""
}

// Partition is a set of nodes with its limits. A limit of zero is none.
type Partition struct {
	Name        string
	Default     bool
	Closed      string // why it takes no jobs, if it takes none
	Preemptible bool
	MaxTime     time.Duration
	MinNodes    int
	MaxNodes    int
	Shapes      []Shape
	// Unseen is set where the user may not see the nodes, so that only the scheduler can tell what fits.
	Unseen bool
}

// AddNode adds a node to the shape that has its cores, memory and GPUs.
func (p *Partition) AddNode(name string, node Shape) {
	i := slices.IndexFunc(p.Shapes, func(s Shape) bool {
		return s.Cores == node.Cores && s.Memory == node.Memory && maps.Equal(s.GPUs, node.GPUs)
	})
	if i < 0 {
		i, p.Shapes = len(p.Shapes), append(p.Shapes, node)
	}
	p.Shapes[i].Count++
	p.Shapes[i].Names = append(p.Shapes[i].Names, name)
}

// Shape is a group of nodes that are alike.
type Shape struct {
	Count    int
	Names    []string
	Cores    int
	Memory   int64          // bytes; 0 when the site does not account for memory
	GPUs     map[string]int // by type; "" for those of no stated type
	Features []string
	// These are empty where the site does not show them.
	Arch, OS, Processor string
}

// GPUsOf counts a node's GPUs of a type, or of any for "".
func (s *Shape) GPUsOf(kind string) (n int) {
	for name, count := range s.GPUs {
		if kind == "" || strings.EqualFold(name, kind) {
			n += count
		}
	}
	return n
}

// Reservation is a named reservation at a site.
type Reservation struct {
	Name      string
	Partition string // empty for any
	// From and Until are by the broker's clock, and zero where they are not known.
	From, Until time.Time
}

// Load is how busy a site's partitions are, by name.
type Load map[string]PartitionLoad

// PartitionLoad is how busy a partition is.
type PartitionLoad struct {
	Cores     int
	FreeCores int
}

// Snapshot is what one poll of a site shows.
type Snapshot struct {
	Entries []Entry   // the user's own jobs, bids among them
	Others  []Other   // the jobs that are no bids, where the site shows them
	Load    Load      // nil when it could not be read
	Free    *Capacity // set where the site signs agreements
	// Exact is set when a submission that is not listed is certain to be over, and never to appear.
	Exact bool
}

// Other is somebody's job that runs, or waits for nothing but its turn.
type Other struct {
	Key       int64 // the same in every listing
	Partition string
	Cores     int
	Limit     time.Duration // 0 when it has none
	Running   bool
	Owner     uint64 // a hash of its user's name; 0 when that is not shown
	// Waited and Ran are how long it has done each so far, so that the site's clock does not matter.
	Waited, Ran time.Duration
}

// Phase is a scheduler's state for a job, reduced to what the broker acts on.
type Phase int

// The phases.
const (
	PhaseUnclear Phase = iota // a state that the driver does not know
	PhaseWaiting
	PhaseRunning
	PhaseEnded
)

// Entry is one job in a scheduler's listing.
type Entry struct {
	Handle Handle
	Tag    string // empty when the listing shows none
	Phase  Phase
	State  string // as it came
	Reason string
	// Hopeless is set when the reason means that the job will wait for ever.
	Hopeless bool
	// Short is how many of the cores that it has signed for the site now expects to lack.
	Short int
}

// HeartbeatInterval is how often a pilot shows that it is alive.
const HeartbeatInterval = 5 * time.Second
