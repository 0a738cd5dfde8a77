package forecast

import (
	"cmp"
	"hash/fnv"
	"time"
)

// Inside the package, instants are Unix seconds and durations are seconds.
const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
	week   = 7 * day
)

// These bound a site's memory, and keep its sums from overflowing.
const (
	maxJobs   = 30_000 // that wait, and as many that run; more are not followed
	maxQueues = 256    // more share one
	maxName   = 128
	maxCores  = 1 << 22
	maxLimit  = 90 * day
	slots     = 4096 // in a table of groups
)

const (
	assumedLimit = hour // for a job that states none
	// freshFor is how long a picture of the queue is taken to be what a new job met.
	freshFor = 10 * minute
)

// Key tells a site's jobs apart.
type Key uint64

// Hash makes a Key or an owner from a name. The empty name gives 0.
func Hash(name string) uint64 {
	if name == "" {
		return 0
	}
	h := fnv.New64a()
	h.Write([]byte(name))
	return h.Sum64()
}

// Request is what a job asks for.
type Request struct {
	Queue string
	Cores int
	Time  time.Duration // 0 if not stated
	Owner uint64        // the same for all of one user's jobs, or 0 if not known; only 12 bits are kept
}

// Options set up a Site.
type Options struct {
	// Shared says that all queues lead to the same cores. Otherwise each has its own, as partitions do.
	Shared  bool
	Seed    uint64
	Weights *Weights // to start from; nil for those that ship with Berth
}

// Site forecasts the waits at one site, and learns from those that it sees.
type Site struct {
	learner // first, so that its weights begin on a cache line

	shared bool
	clock  int64 // of the latest event

	all      memory
	queues   []*queue
	byName   map[string]*queue
	shapes   [slots]group // by queue and rough size
	owners   [slots]group
	habits   [slots]group // by owner and exact request
	activity activity

	recent  recent
	qbets   QBETS
	qbetsAt int64 // how many of the recent waits it has had

	jobs    map[Key]*job
	running int    // of jobs
	claims  []*job // oldest first

	listedAt      int64
	listings      uint32
	listed        int      // jobs that the caller does not follow
	listedWaiting int      // those of them that wait
	changes       []change // Observe's scratch space

	estimator Estimator
	picture   Queue // the estimator's scratch space
}

type queue struct {
	group
	name    string
	index   int
	machine *machine
}

// NewSite returns a site of which nothing is known yet.
func NewSite(o Options) *Site {
	s := &Site{shared: o.Shared, byName: map[string]*queue{}, jobs: map[Key]*job{}}
	s.init(cmp.Or(o.Weights, shipped()), o.Seed)
	return s
}

// Forecast returns how long a job would wait if it were submitted now. It allocates nothing, unless
// the queue is new.
func (s *Site) Forecast(now time.Time, r Request) Distribution {
	s.expireClaims(now.Unix())
	j := s.newJob(now.Unix(), r)
	v := s.view(&j)
	d, _ := s.predict(&v)
	d.Seen, d.SeenInQueue = int(s.all.Waits), int(j.groups[ofQueue].Waits)
	d.allowForUnseen(&j)
	return d
}

// Submitted reports a new job. Repeating it does no harm.
func (s *Site) Submitted(at time.Time, key Key, r Request) {
	j := s.jobs[key]
	if j == nil {
		j = s.submit(at.Unix(), key, r, at.Unix() >= s.clock-freshFor)
	}
	if j != nil {
		s.follow(j)
	}
}

func (s *Site) follow(j *job) {
	s.countListed(j, -1)
	j.followed = true
}

func (s *Site) countListed(j *job, sign int) {
	if !j.followed {
		s.listed += sign
		s.listedWaiting += sign * index(j.Phase != running)
	}
}

// Started reports that a job has started. It ignores one that is not waiting.
func (s *Site) Started(at time.Time, key Key) {
	if j := s.jobs[key]; j != nil && j.Phase != running {
		if m := j.machine; at.Unix() < m.MeasuredAt { // its cores were taken for somebody else's
			m.Hidden -= min(j.Cores, max(m.Hidden, 0))
		}
		s.start(at.Unix(), j)
	}
}

// Left reports that a job has ended, or was cancelled while it waited.
func (s *Site) Left(at time.Time, key Key) {
	if j := s.jobs[key]; j != nil {
		s.leave(at.Unix(), j)
	}
}

// submit adds a job, unless there are too many. It learns from the job only if the picture is fresh.
func (s *Site) submit(at int64, key Key, r Request, fresh bool) *job {
	s.advance(at)
	if len(s.jobs)-s.running >= maxJobs {
		return nil
	}
	j := new(s.newJob(at, r))
	j.Key, j.Likely = key, j.likelyRun()
	if owner := j.groups[ofOwner]; fresh && owner.worthALesson(at) {
		v := s.view(j)
		j.Lesson, owner.LessonAt = s.open(&v, at), at
		s.activity.note(at)
		s.study(s.known())
	}
	for _, g := range j.groups {
		g.noteSubmit(at)
	}
	if at > s.clock-claimFor && j.Cores <= j.machine.free() {
		j.Phase = claiming
	}
	s.add(j)
	return j
}

func (s *Site) start(at int64, j *job) {
	at = max(at, j.Submit)
	s.close(j.Lesson, at, started)
	if j.Phase == claiming {
		j.noteClaim(at-j.Submit < claimFor)
	}
	s.count(j, -1)
	j.Phase, j.Start, j.Likely = running, at, j.likelyRun()
	s.count(j, +1)
	s.all.noteStart(j, 0, 0)
	s.recent.note(j)
	for _, g := range j.groups {
		g.noteStart(j, g.runningCores, g.runningJobs)
		g.noteTurn(j, at)
	}
	j.machine.Widest = max(j.machine.Widest, j.machine.runningCores)
	if s.running > maxJobs {
		s.remove(j)
	}
	s.advance(at)
}

func (s *Site) leave(at int64, j *job) {
	if j.Phase == running {
		for _, g := range j.groups {
			g.noteEnd(j, at)
		}
	} else {
		s.close(j.Lesson, max(at, j.Submit), withdrawn)
		for _, g := range j.groups {
			g.noteTurn(j, at)
		}
	}
	s.remove(j)
	s.advance(at)
}

func (s *Site) add(j *job) {
	s.jobs[j.Key] = j
	s.count(j, +1)
	if j.Phase == claiming {
		s.claims = append(s.claims, j)
	}
}

func (s *Site) remove(j *job) {
	s.count(j, -1)
	j.Phase = gone
	delete(s.jobs, j.Key)
}

// count adds a job to every sum that its phase belongs in, or with a sign of -1 takes it out.
func (s *Site) count(j *job, sign int64) {
	for _, g := range j.groups {
		g.count(j, sign)
	}
	j.machine.place(j, sign)
	if j.Phase == running {
		s.running += int(sign)
	}
	s.countListed(j, int(sign))
}

func (s *Site) advance(to int64) {
	s.clock = max(s.clock, to)
	s.expireClaims(s.clock)
	s.judgeOverdue(s.known())
}

// known returns the time up to which the jobs that seem to wait are known to have waited.
func (s *Site) known() int64 {
	if s.listedWaiting > 0 {
		return min(s.listedAt, s.clock)
	}
	return s.clock
}

func (s *Site) expireClaims(now int64) {
	for len(s.claims) > 0 && (s.claims[0].Phase != claiming || s.claims[0].Submit <= now-claimFor) {
		if j := s.claims[0]; j.Phase == claiming {
			s.count(j, -1)
			j.Phase = waiting
			j.noteClaim(false)
			s.count(j, +1)
		}
		s.claims = s.claims[1:]
	}
}

func (s *Site) newJob(at int64, r Request) job {
	limit := int64(r.Time / time.Second)
	if limit <= 0 {
		limit = assumedLimit
	}
	f := jobFacts{Submit: at, Cores: int64(min(max(r.Cores, 1), maxCores)), Limit: min(limit, maxLimit), Queue: uint16(s.queue(r.Queue).index)}
	if f.Owner = slot(r.Owner); r.Owner == 0 { // jobs that are exactly alike are probably one person's
		f.Owner = slot(uint64(f.Cores), uint64(f.Limit))
	}
	return s.link(f)
}

// link finds the groups that a job belongs to.
func (s *Site) link(f jobFacts) job {
	q := s.queues[f.Queue]
	return job{jobFacts: f, machine: q.machine, groups: [levels]*group{
		ofMachine: &q.machine.group,
		ofQueue:   &q.group,
		ofShape:   &s.shapes[slot(uint64(f.Queue), uint64(widthClass(f.Cores)), uint64(lengthClass(f.Limit)))],
		ofOwner:   &s.owners[f.Owner],
		ofHabit:   &s.habits[slot(uint64(f.Owner), uint64(f.Queue), uint64(f.Cores), uint64(f.Limit))],
	}}
}

func (s *Site) queue(name string) *queue {
	name = name[:min(len(name), maxName)]
	if q := s.byName[name]; q != nil {
		return q
	}
	if len(s.queues) == maxQueues {
		return s.queues[maxQueues-1]
	}
	q := &queue{name: name, index: len(s.queues)}
	if s.shared && len(s.queues) > 0 {
		q.machine = s.queues[0].machine
	} else {
		q.machine = new(machine)
	}
	s.queues, s.byName[name] = append(s.queues, q), q
	return q
}

// slot hashes numbers to a place in a table. Those that collide share a group, which blurs it a little.
func slot(parts ...uint64) uint16 {
	var h random
	for _, p := range parts {
		h += random(p)
		h = random(h.next())
	}
	return uint16(h % slots)
}
