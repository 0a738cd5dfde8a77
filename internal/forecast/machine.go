package forecast

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"
)

// Jobs are classed by the doubling of their cores and of their requested time.
const (
	widths  = 16
	lengths = 12
)

func widthClass(cores int64) int { return min(bits.Len64(uint64(cores-1)), widths-1) }

func lengthClass(limit int64) int {
	return min(bits.Len64(uint64(limit-1)/(hour/8)), lengths-1)
}

// machine is the cores that one or more queues lead to, with the jobs that hold and want them.
type machine struct {
	group
	capacity
	releases    releases // by the times that the jobs asked for
	likely      releases // by the times that they will probably use
	byWidth     [widths]crowd
	classes     [widths][lengths]crowd
	first, last *job // the line of waiting jobs
}

type capacity struct {
	Size       int64 // 0 if not known
	Widest     int64 // the most cores that were ever seen running
	Hidden     int64 // cores that are busy with jobs that the site does not show
	MeasuredAt int64
}

func (m *machine) size() int64 { return max(cmp.Or(m.Size, m.Widest), 1) }

func (m *machine) free() int64 { return min(max(m.size()-m.Hidden-m.runningCores, 0), m.size()) }

// place puts a job in the line or on the cores, or with a sign of -1 takes it off.
func (m *machine) place(j *job, sign int64) {
	switch j.Phase {
	case claiming, running:
		m.releases.count(j.since()+j.Limit, sign*j.Cores)
		m.likely.count(j.since()+j.Likely, sign*j.Cores)
	default:
		m.byWidth[widthClass(j.Cores)].count(j, sign)
		m.classes[widthClass(j.Cores)][lengthClass(j.Limit)].count(j, sign)
		if sign > 0 {
			m.join(j)
		} else {
			m.quit(j)
		}
	}
}

func (m *machine) join(j *job) {
	if j.prev = m.last; j.prev != nil {
		j.prev.next = j
	} else {
		m.first = j
	}
	m.last = j
}

func (m *machine) quit(j *job) {
	if j.prev != nil {
		j.prev.next = j.next
	} else {
		m.first = j.next
	}
	if j.next != nil {
		j.next.prev = j.prev
	} else {
		m.last = j.prev
	}
	j.prev, j.next = nil, nil
}

// rivals sums up the waiting jobs that are no wider than j, and those that are no longer either.
func (m *machine) rivals(j *job) (narrower, smaller crowd) {
	for w := range widthClass(j.Cores) + 1 {
		if m.byWidth[w].jobs > 0 {
			narrower.add(&m.byWidth[w])
			for l := range lengthClass(j.Limit) + 1 {
				smaller.add(&m.classes[w][l])
			}
		}
	}
	return narrower, smaller
}

// stuck sums up the jobs that wait although there are cores for them.
func (m *machine) stuck(free int64) (c crowd) {
	for w := range min(bits.Len64(uint64(free)), widths) {
		c.add(&m.byWidth[w])
	}
	return c
}

// unforeseen is the wait for cores that no job in sight will release.
const unforeseen = 1 << 22

// fit returns how long it is until so many cores are free, if nothing else starts.
func (m *machine) fit(now, cores int64) int64 { return m.releases.fit(now, cores-m.free()) }

// fit returns how long it is until so many cores have been released.
func (rs releases) fit(now, cores int64) int64 {
	if cores <= 0 {
		return 0
	}
	for _, r := range rs {
		if cores -= r.cores; cores <= 0 {
			return r.left(now)
		}
	}
	return unforeseen
}

// maxPlayed is how many waiting jobs a forecast plays forward.
const maxPlayed = 16

// draw makes q a picture of the machine and the head of its line. It returns the work that it left out.
func (m *machine) draw(q *Queue, now int64) (rest int64) {
	*q = Queue{Cores: int(m.size()), Free: int(m.free()), Running: q.Running[:0], Waiting: q.Waiting[:0]}
	for _, r := range slices.Backward(m.releases) {
		q.Running = append(q.Running, Job{Cores: int(r.cores), Time: seconds(r.left(now))})
	}
	rest = m.waiting.work
	for j := m.first; j != nil && len(q.Waiting) < maxPlayed; j = j.next {
		q.Waiting = append(q.Waiting, Job{Cores: int(j.Cores), Time: seconds(j.Limit)})
		rest -= j.Cores * j.Limit
	}
	return rest
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }

// maxReleases bounds the cost of everything that looks at the running jobs.
const maxReleases = 48

// releases says when the running jobs must end, in order. When there are too many, neighbours merge.
type releases []release

// release is the cores of the jobs whose time runs out between two instants.
type release struct{ from, to, cores int64 }

// left returns the time until the cores are free. Jobs that are overdue get a little longer.
func (r release) left(now int64) int64 {
	if r.to <= now {
		return minute / 2
	}
	return min(r.to-now, maxLimit)
}

func (rs *releases) count(end, cores int64) {
	s := *rs
	i, _ := slices.BinarySearchFunc(s, end, func(r release, end int64) int { return cmp.Compare(r.to, end) })
	if i == len(s) || end < s[i].from {
		s = slices.Insert(s, i, release{from: end, to: end})
	}
	if s[i].cores += cores; s[i].cores == 0 {
		s = slices.Delete(s, i, i+1)
	}
	if len(s) > maxReleases {
		i = s.closest()
		s[i].to, s[i].cores = s[i+1].to, s[i].cores+s[i+1].cores
		s = slices.Delete(s, i+1, i+2)
	}
	*rs = s
}

// closest returns the first of the two neighbours whose merging misplaces the fewest core-seconds.
func (rs releases) closest() (best int) {
	least := math.Inf(1)
	for i := range len(rs) - 1 {
		if cost := float64(rs[i+1].to-rs[i].from) * float64(rs[i].cores+rs[i+1].cores); cost < least {
			best, least = i, cost
		}
	}
	return best
}

// work returns the core-seconds that the running jobs may still use.
func (rs releases) work(now int64) (sum int64) {
	for _, r := range rs {
		sum += r.cores * r.left(now)
	}
	return sum
}
