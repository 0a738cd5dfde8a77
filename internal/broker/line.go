package broker

import (
	"cmp"
	"slices"
)

// line is jobs that wait for room. Each user's are in order of arrival, and the user who has had the least
// for their share goes first.
type line struct {
	users []*userLine // those that have a job in it
	len   int
}

type userLine struct {
	owner string
	jobs  []*job
}

func (l *line) of(owner string) int {
	return slices.IndexFunc(l.users, func(u *userLine) bool { return u.owner == owner })
}

func (l *line) push(j *job) {
	i := l.of(j.Owner)
	if i < 0 {
		i, l.users = len(l.users), append(l.users, &userLine{owner: j.Owner})
	}
	l.users[i].jobs = append(l.users[i].jobs, j)
	l.len++
}

// first returns the job whose turn it is, or nil.
func (l *line) first(b *Broker) *job {
	if l.len == 0 {
		return nil
	}
	return slices.MinFunc(l.users, func(x, y *userLine) int {
		return cmp.Or(cmp.Compare(b.user(x.owner).standing(b.now), b.user(y.owner).standing(b.now)), cmp.Compare(x.jobs[0].ID, y.jobs[0].ID))
	}).jobs[0]
}

// drop takes a job out, if it is in the line. That costs nothing for the first of a user's.
func (l *line) drop(j *job) {
	i := l.of(j.Owner)
	if i < 0 {
		return
	}
	u := l.users[i]
	switch at := slices.Index(u.jobs, j); {
	case at < 0:
		return
	case at == 0:
		u.jobs[0], u.jobs = nil, u.jobs[1:]
	default:
		u.jobs = slices.Delete(u.jobs, at, at+1)
	}
	if l.len--; len(u.jobs) == 0 {
		l.users = slices.Delete(l.users, i, i+1)
	}
}

// join adds the jobs of another line behind its own.
func (l *line) join(other *line) {
	for _, u := range other.users {
		for _, j := range u.jobs {
			l.push(j)
		}
	}
}

func (l *line) has(such func(*job) bool) bool {
	return slices.ContainsFunc(l.users, func(u *userLine) bool { return slices.ContainsFunc(u.jobs, such) })
}
