package forecast

import (
	"math"
	"time"
)

const (
	inputs = 88
	// clockInputs come first. They mean something else in each time zone, so a site learns them afresh.
	clockInputs = 4
	// anchors are waits that the picture suggests. The network may favour the bin of each.
	anchors = 4
	// grain is the number of steps in which a feature of 1 is stored.
	grain = 32
)

// features is what the network is told about a job, packed small so that thousands can be kept.
// Nothing in it depends on the size of the machine, so what is learnt carries over between sites.
type features struct {
	X      [inputs]int8
	Anchor [anchors]uint8 // bins
}

// view is what can be seen of a job's prospects when it is submitted.
type view struct {
	features
	n       int   // of the inputs that are filled in
	planned int64 // the wait if every job uses all its time; -1 unless the picture is complete
	follows bool  // it is not the first of its burst
}

func (s *Site) view(j *job) (v view) {
	now, m := j.Submit, j.machine
	size := m.size()
	v.follows = j.groups[ofOwner].ahead(now) > 0

	// The clock.
	for _, period := range [...]int64{day, week} {
		sin, cos := math.Sincos(2 * math.Pi * float64(now%period) / float64(period))
		v.put(float32(sin))
		v.put(float32(cos))
	}
	v.put(s.activity.level(now-hour, 3))
	v.put(s.activity.level(now+2*hour, 8))

	// The request.
	v.put(log2p(j.Limit)/3 - 4)
	v.put(log2p(j.Cores)/4 - 1)
	v.share(j.Cores, size)
	v.put(2 * float32(j.Cores) / float32(size))
	v.count(int64(j.groups[ofOwner].ahead(now)))

	// The machine.
	free := m.free()
	v.flag(m.Size == 0)
	v.put(2 * float32(max(m.Hidden, 0)) / float32(size))
	v.put(2 * float32(free) / float32(size))
	v.share(free, size)
	v.flag(j.Cores <= free)
	v.put(min(max(log2((float32(free)+0.5)/float32(j.Cores))/3, -2), 2))
	v.duration(m.releases.work(now) / size)
	fit := m.fit(now, j.Cores)
	v.duration(fit)
	v.duration(m.fit(now, min(j.Cores+m.waiting.cores, size-max(m.Hidden, 0))))

	// The line.
	narrower, smaller := m.rivals(j)
	v.count(narrower.jobs)
	v.duration(narrower.age(now))
	v.count(smaller.jobs)
	v.duration(smaller.age(now))
	v.duration(smaller.work / size)
	v.duration(m.waiting.work / size)
	v.share(m.waiting.cores, size)
	v.flag(m.first == nil)
	var oldest, newest, shadow int64
	if m.first != nil {
		oldest, newest, shadow = now-m.first.Submit, now-m.last.Submit, m.fit(now, m.first.Cores)
	}
	v.duration(oldest)
	v.duration(newest)
	v.duration(shadow)
	v.flag(j.Cores <= free && j.Limit <= shadow)
	planned := s.plan(j, &v)
	v.duration(planned)
	v.flag(planned == 0)

	// The past, in ever narrower groups. One that has none borrows from a wider one.
	past := &s.all
	var lastWait [levels]int64
	for level, g := range j.groups {
		if g.Waits > 0 {
			past = &g.memory
		}
		lastWait[level] = past.LastWait
		v.duration(past.LastWait)
		v.put(past.Fast/6 - 1)
		v.put(past.Slow/6 - 1)
		v.put(2*past.Prompt - 1)
		v.duration(now - g.StartAt)
		v.count(g.waiting.jobs)
		v.duration(g.waiting.age(now))
		v.put(min(max(2*log2((g.Peak+0.5)/float32(g.runningCores+j.Cores)), -2), 2) / 2)
		if level != ofMachine {
			v.share(g.runningCores, size)
		}
	}
	owner, habit := j.groups[ofOwner], j.groups[ofHabit]
	v.count(int64(min(habit.Waits, 30)))
	v.count(int64(min(owner.Waits, 100)))
	v.duration(now - owner.SubmitAt)
	v.duration(owner.waiting.work / size)
	v.duration(j.groups[ofQueue].waiting.work / size)
	v.put(m.Used/3 - 3)
	v.put(owner.Used/3 - 3)
	v.put(habit.Used/6 - 1)
	v.flag(habit.runningCores > 0)
	v.flag(owner.waiting.jobs > 0)

	v.Anchor = [anchors]uint8{binOf(fit), binOf(planned), binOf(lastWait[ofHabit]), binOf(smaller.age(now))}
	return v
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
		planned += rest / m.size()
	}
	return planned
}

func (v *view) put(x float32) {
	v.X[v.n] = int8(min(max(x*grain, math.MinInt8), math.MaxInt8))
	v.n++
}

func (v *view) flag(set bool) {
	if set {
		v.X[v.n] = grain
	}
	v.n++
}

func (v *view) duration(s int64) { v.put(log2p(min(s, unforeseen))/6 - 1.3) }
func (v *view) count(n int64)    { v.put(log2p(n) / 3) }

func (v *view) share(cores, size int64) { v.put(log2p(cores*256/size)/4 - 1) }

// log2p returns about log2(1 + n), and 0 for a negative n.
func log2p(n int64) float32 { return log2(float32(max(n, 0) + 1)) }

// log2 is within 0.01 of the logarithm, which is finer than features are kept, at a tenth of the cost.
func log2(x float32) float32 {
	b := math.Float32bits(x)
	fraction := float32(b&(1<<23-1)) / (1 << 23)
	return float32(int32(b>>23)-127) + fraction + 0.3466*fraction*(1-fraction)
}
