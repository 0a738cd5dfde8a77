package forecast

import (
	"math"
	"time"
)

const (
	inputs = 151
	// clockInputs follow the first. They mean something else in each time zone, so a site learns them afresh.
	clockInputs = 4
	exactInputs = 1 + clockInputs // are never blurred
	// anchors are waits that the picture suggests. The network may favour the bin of each.
	anchors = 15
	// traits are things like the queue and the owner, which mean nothing at another site.
	traits = 8
	// grain is the number of steps in which a feature of 1 is stored.
	grain = 32
)

// features is what the network is told about a job, packed small so that thousands can be kept.
// The inputs are scaled by the size of the machine, so what is learnt carries over between sites.
type features struct {
	X       [inputs]int8
	Anchors [anchors]uint8 // bins
	Traits  [traits]uint16
}

// blurred returns the features with noise added, so that a lesson which is studied often is not learnt by heart.
func (f features) blurred(r *random) features {
	var noise uint64
	for i := range f.X[exactInputs:] {
		if i%8 == 0 {
			noise = r.next()
		}
		x := &f.X[exactInputs+i]
		by := (int32(int8(noise))*blur + 64) >> 7
		*x = int8(min(max(int32(*x)+by*int32(index(*x != 0)), math.MinInt8), math.MaxInt8)) // a 0 costs the network nothing
		noise >>= 8
	}
	return f
}

// view is what can be seen of a job's prospects when it is submitted.
type view struct {
	features
	filled, anchored int   // the inputs and anchors so far
	planned          int64 // the wait if every job uses all its time; -1 unless the picture is complete
	kind             planKind
	follows          bool // it is not the first of its burst
}

func (s *Site) view(j *job) (v view) {
	v.put(1)
	v.clock(j.Submit, &s.activity)
	v.request(j)
	v.cores(j)
	v.line(j)
	planned := s.plan(j, &v)
	v.anchor(planned)
	v.flag(planned == 0)
	v.groups(j, &s.all)
	v.owner(j)

	weekHour := uint64(hourOfWeek(j.Submit))
	dayHour, length := weekHour%24, uint64(lengthClass(j.Limit))
	v.Traits = [traits]uint16{
		slot(1, uint64(j.Queue)), slot(2, uint64(j.Owner)), slot(3, uint64(j.Limit)), slot(4, uint64(j.Cores)),
		slot(5, dayHour/2), slot(6, weekHour/6), slot(7, dayHour/3, length), slot(8, uint64(widthClass(j.Cores)), length),
	}
	return v
}

func (v *view) clock(now int64, a *activity) {
	for _, period := range [...]int64{day, week} {
		sin, cos := math.Sincos(2 * math.Pi * float64(now%period) / float64(period))
		v.put(float32(sin))
		v.put(float32(cos))
	}
	v.put(a.level(now-12*hour, 10))
	v.put(a.level(now-hour, 3))
	v.put(a.level(now+2*hour, 8))
	v.put(a.level(now+10*hour, 14))
	v.put(a.level(now+day, 24))
}

func (v *view) request(j *job) {
	size := j.machine.size()
	v.put(log2p(j.Limit)/3 - 4)
	v.anchor(j.Limit)
	v.anchor(j.likelyRun())
	v.put(log2p(j.Cores)/4 - 1)
	v.share(j.Cores, size)
	v.fraction(j.Cores, size)
}

// cores describes the free cores and the running jobs.
func (v *view) cores(j *job) {
	now, m := j.Submit, j.machine
	size, free := m.size(), m.free()
	v.flag(m.Size == 0)
	v.fraction(max(m.Hidden, 0), size)
	v.fraction(free, size)
	v.share(free, size)
	v.flag(j.Cores <= free)
	v.put(clamp(log2((float32(free)+0.5)/float32(j.Cores))/3, 2))
	v.duration(m.releases.work(now) / size)
	v.duration(m.likely.work(now) / size)
	v.anchor(m.fit(now, j.Cores))
	likely := m.likely.fit(now, j.Cores-free)
	v.anchor(likely)
	v.flag(likely <= 10*minute)
	v.lull(now, m.EndAt)
	v.lull(now, m.SubmitAt)
	v.put(m.Used/3 - 3)
}

// line describes the waiting jobs.
func (v *view) line(j *job) {
	now, m := j.Submit, j.machine
	size, free := m.size(), m.free()
	fits, stuck := j.Cores <= free, m.stuck(free)
	narrower, smaller := m.rivals(j)
	for _, c := range [...]*crowd{&narrower, &smaller, &stuck} {
		v.count(c.jobs)
		v.flag(fits && c.jobs == 0)
	}
	v.duration(narrower.age(now))
	v.anchor(smaller.age(now))
	v.duration(stuck.age(now))
	v.flag(smaller.jobs > 0)
	for _, c := range [...]*crowd{&m.waiting, &narrower} {
		v.share(c.cores, size)
		v.flag(j.Cores+c.cores <= free)
	}
	v.anchor(m.waiting.work / size)
	v.duration(m.waiting.likely / size)
	v.duration(smaller.work / size)
	v.duration(smaller.likely / size)
	v.duration(j.groups[ofQueue].waiting.work / size)
	v.duration(m.fit(now, min(j.Cores+m.waiting.cores, size-max(m.Hidden, 0))))
	v.anchor(m.likely.fit(now, min(j.Cores+narrower.cores, size)-free))

	var oldest, newest, shadow int64
	if m.first != nil {
		oldest, newest, shadow = now-m.first.Submit, now-m.last.Submit, m.fit(now, m.first.Cores)
	}
	v.flag(m.first == nil)
	v.duration(oldest)
	v.duration(newest)
	v.anchor(shadow)
	v.flag(fits && j.Limit <= shadow)
}

// groups describes the job's groups, from the widest. One that has seen no waits borrows from a wider one.
func (v *view) groups(j *job, past *memory) {
	now, fits := j.Submit, j.Cores <= j.machine.free()
	for level, g := range j.groups {
		if g.Waits > 0 {
			past = &g.memory
		}
		if level >= ofShape {
			v.anchor(past.LastWait)
		} else {
			v.duration(past.LastWait)
		}
		v.put(past.Fast/6 - 1)
		v.put(past.Slow/6 - 1)
		v.put(past.Longest/6 - 1)
		v.put(2*past.Prompt - 1)
		v.put(2*g.Jumped - 1)
		v.put(2 * g.Snubbed * float32(index(fits)))
		v.lull(now, g.StartAt)
		v.flag(g.NewestWait == NotYet)
		v.duration(g.newestWait(now))
		v.count(g.waiting.jobs)
		v.duration(g.waiting.age(now))
		v.headroom(g.Peak, g.runningCores+j.Cores)
		v.headroom(g.Ceiling, g.runningCores+j.Cores)
		if level != ofMachine {
			v.share(g.runningCores, j.machine.size())
		}
	}
	v.duration(j.groups[ofShape].left(now))
}

// owner describes what shows a limit on one user's jobs, or a job that waits for the one before it.
func (v *view) owner(j *job) {
	now, owner, habit := j.Submit, j.groups[ofOwner], j.groups[ofHabit]
	v.follows = owner.ahead(now) > 0
	v.flag(v.follows)
	v.count(int64(owner.ahead(now)))
	for _, g := range [...]*group{owner, habit} {
		v.count(int64(min(g.Waits, 50)))
		v.duration(now - g.SubmitAt)
		v.anchor(g.left(now))
		v.headroom(g.PeakJobs, g.runningJobs+1)
	}
	v.duration(now - owner.EndAt)
	v.count(owner.runningJobs)
	v.flag(owner.waiting.jobs > 0)
	v.duration(owner.waiting.work / j.machine.size())
	v.anchor(owner.waiting.likely / max(int64(owner.Peak), j.Cores))
	v.put(owner.Used/3 - 3)
	v.put(habit.Used/6 - 1)
	v.flag(habit.runningCores > 0)
}

// plan returns the job's wait if every job used all its time, and notes it in v if nothing is left out.
func (s *Site) plan(j *job, v *view) int64 {
	m := j.machine
	rest := m.draw(&s.picture, j.Submit)
	wait := s.estimator.Wait(&s.picture, Job{Cores: int(j.Cores), Time: seconds(j.Limit)}, seconds(unforeseen))
	planned := int64(min(wait/time.Second, unforeseen))
	if v.planned = planned; m.Size == 0 || rest > 0 || wait == Never || planned == 0 && m.first != nil {
		v.planned = -1
	}
	if planned > 0 {
		v.kind = afterWaiting
		planned += rest / m.size()
	} else if m.Hidden > 0 {
		v.kind = atOnceUnlessHidden
	}
	return planned
}

func (v *view) put(x float32) {
	v.X[v.filled] = int8(min(max(int64(x*grain), math.MinInt8), math.MaxInt8)) // integers are the quicker to clamp
	v.filled++
}

func (v *view) flag(set bool) {
	if set {
		v.X[v.filled] = grain
	}
	v.filled++
}

func (v *view) duration(s int64) { v.put(log2p(min(s, unforeseen))/6 - 1.3) }
func (v *view) count(n int64)    { v.put(log2p(n) / 3) }

// anchor is a duration that the wait may well be close to.
func (v *view) anchor(s int64) {
	v.duration(s)
	v.Anchors[v.anchored] = binOf(s)
	v.anchored++
}

// headroom says how far what would be in use is below a level that may be a limit, if there is one.
func (v *view) headroom(level float32, used int64) {
	v.put(clamp(log2((level+0.5)/float32(used)), 1) * float32(index(level > 0)))
}

// lull is the time since something last happened. A long one suggests an outage, which never having seen it does not.
func (v *view) lull(now, last int64) {
	if last == 0 {
		last = now - 5*minute
	}
	v.duration(now - last)
}

func (v *view) fraction(cores, size int64) { v.put(2 * float32(cores) / float32(size)) }
func (v *view) share(cores, size int64)    { v.put(log2p(cores*256/size)/4 - 1) }

// log2p returns about log2(1 + n), and 0 for a negative n.
func log2p(n int64) float32 { return log2(float32(max(n, 0) + 1)) }

// log2 is within 0.01 of the logarithm, which is finer than features are kept, at a tenth of the cost.
func log2(x float32) float32 {
	b := math.Float32bits(x)
	fraction := float32(b&(1<<23-1)) / (1 << 23)
	return float32(int32(b>>23)-127) + fraction + 0.3466*fraction*(1-fraction)
}
