package forecast

import "cmp"

// The groups that a job belongs to, from the widest.
const (
	ofMachine = iota
	ofQueue
	ofShape
	ofOwner
	ofHabit
	levels
)

// burstGap is the pause after which an owner's next job begins a new burst.
const burstGap = 10 * minute

// group sums up jobs that have something in common, in constant space and time.
type group struct {
	memory
	waiting      crowd
	runningCores int64
	runningJobs  int64
	ends         int64 // the sum of the running jobs' likely ends
}

// memory is what a group keeps of its past.
type memory struct {
	SubmitAt, StartAt, EndAt, LessonAt int64 // the latest of each
	LastWait                           int64
	NewestWait                         int64   // of the job that was submitted last, or NotYet
	Burst                              uint32  // jobs in the latest burst
	Waits                              uint32  // that have been seen
	Fast, Slow                         float32 // moving means of the logarithm of the wait
	Prompt                             float32 // moving share of jobs that hardly waited
	Used                               float32 // moving mean of the logarithm of the run time
	Share                              float32 // moving mean of the share of its requested time that a job uses
	Longest                            float32 // the logarithm of the longest wait, fading
	Peak                               float32 // of the running cores, fading
	PeakJobs                           float32 // likewise, of the running jobs
	Ceiling                            float32 // moving mean of the running cores when a job starts that had to wait
	Snubbed                            float32 // moving share of the jobs that fitted, and still had to wait
	Jumped                             float32 // moving share of the jobs that started before an older one
}

// crowd sums up waiting jobs.
type crowd struct {
	jobs, cores, work int64
	likely            int64 // the work that they will probably do
	submits           int64 // the sum of their submit times
}

func (c *crowd) count(j *job, sign int64) {
	c.add(&crowd{jobs: sign, cores: sign * j.Cores, work: sign * j.Cores * j.Limit, likely: sign * j.Cores * j.Likely, submits: sign * j.Submit})
}

func (c *crowd) add(other *crowd) {
	c.jobs += other.jobs
	c.cores += other.cores
	c.work += other.work
	c.likely += other.likely
	c.submits += other.submits
}

// age returns how long the jobs have waited on average.
func (c *crowd) age(now int64) int64 {
	if c.jobs == 0 {
		return 0
	}
	return now - c.submits/c.jobs
}

func (g *group) count(j *job, sign int64) {
	if j.Phase == waiting {
		g.waiting.count(j, sign)
	} else {
		g.runningCores += sign * j.Cores
		g.runningJobs += sign
		g.ends += sign * (j.since() + j.Likely)
	}
}

// left returns how much longer the running jobs are likely to run, on average.
func (g *group) left(now int64) int64 {
	if g.runningJobs == 0 {
		return 0
	}
	return max(g.ends/g.runningJobs-now, minute)
}

// ahead returns how many jobs of its burst come before one that is submitted now.
func (m *memory) ahead(now int64) uint32 {
	if now-m.SubmitAt >= burstGap {
		return 0
	}
	return m.Burst
}

// worthALesson thins out bursts, whose jobs would swamp all others: it takes the 1st, 4th, 16th and
// so on, and one now and then from a burst that never ends.
func (m *memory) worthALesson(now int64) bool {
	n := m.ahead(now) + 1
	return n&(n-1) == 0 && n&0x55555555 != 0 || now-m.LessonAt >= burstGap
}

func (m *memory) noteSubmit(at int64) {
	m.Burst, m.SubmitAt, m.NewestWait = m.ahead(at)+1, at, NotYet
}

// noteTurn records that a job has stopped waiting.
func (m *memory) noteTurn(j *job, at int64) {
	if j.Submit >= m.SubmitAt {
		m.NewestWait = max(at-j.Submit, 0)
	}
}

// newestWait returns how long the job that was submitted last waited, or has waited so far.
func (m *memory) newestWait(now int64) int64 {
	if m.NewestWait == NotYet {
		return now - m.SubmitAt
	}
	return m.NewestWait
}

// noteClaim records whether a job that fitted was started in good time.
func (m *memory) noteClaim(honoured bool) {
	m.Snubbed += (float32(index(!honoured)) - m.Snubbed) * 0.25
}

func (m *memory) noteStart(j *job, runningCores, runningJobs int64) {
	const peakFades = 3 * day
	faded := min(float32(max(j.Start-m.StartAt, 0))/peakFades, 0.5)
	m.Peak = max(m.Peak*(1-faded), float32(runningCores))
	m.PeakJobs = max(m.PeakJobs*(1-faded), float32(runningJobs))
	m.StartAt, m.LastWait = max(m.StartAt, j.Start), j.Start-j.Submit
	if m.LastWait > claimFor {
		m.Ceiling = 0.75*cmp.Or(m.Ceiling, float32(runningCores)) + 0.25*float32(runningCores)
	}
	if j.Lesson == 0 && m.Waits > 0 {
		return
	}
	m.Waits++
	var prompt float32
	if m.LastWait <= 2*minute {
		prompt = 1
	}
	wait, first := log2p(m.LastWait), 1/float32(m.Waits)
	m.Fast += (wait - m.Fast) * max(first, 0.25)
	m.Slow += (wait - m.Slow) * max(first, 0.03)
	m.Longest = max(wait, m.Longest+(wait-m.Longest)*0.05)
	if first := j.machine.first; first != nil {
		m.Jumped += (float32(index(first.Submit < j.Submit)) - m.Jumped) * 0.2
	}
	m.Prompt += (prompt - m.Prompt) * max(first, 0.1)
}

func (m *memory) noteEnd(j *job, at int64) {
	share := min(float32(at-j.Start+1)/float32(j.Limit), 1)
	if m.Share == 0 {
		m.Share = share
	}
	m.Share += (share - m.Share) * 0.3
	m.EndAt = at
	m.Used += (log2p(at-j.Start) - m.Used) * 0.1
}

// activity is how many bursts begin in each hour of the week. It tells a site's nights and weekends
// from its working hours, with no need to know its time zone.
type activity struct {
	Hours [week / hour]float32
	Total float32
}

func hourOfWeek(at int64) int { return int(uint64(at) % week / hour) }

func (a *activity) note(at int64) {
	a.Hours[hourOfWeek(at)]++
	if a.Total++; a.Total >= 8000 {
		for i := range a.Hours {
			a.Hours[i] /= 2
		}
		a.Total /= 2
	}
}

// level returns the logarithm of how busy some hours usually are, against the average.
func (a *activity) level(from int64, hours int) float32 {
	const prior = 2 // bursts an hour
	var sum float32
	for h := range int64(hours) {
		sum += a.Hours[hourOfWeek(from+h*hour)]
	}
	return log2((sum/float32(hours) + prior) / (a.Total/float32(len(a.Hours)) + prior))
}
