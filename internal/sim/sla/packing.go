// Package sla runs studies of agreements. They drive the broker's own coordinator, matcher and calendars
// directly, with no pilots and no clock: all jobs ask before any starts, and each runs as it was booked.
package sla

import (
	"math/rand/v2"
	"time"

	"github.com/berth/berth/internal/model"
)

// Each resource of a packing has so many cores for so many hours.
const (
	Cores = 64
	Hours = 147
)

// zero is when a study begins.
var zero = time.Unix(0, 0).UTC()

func hour(n int) time.Time { return zero.Add(time.Duration(n) * time.Hour) }

func hours(t time.Time) int { return int(t.Sub(zero) / time.Hour) }

// packed is a job, with its place in a perfect packing.
type packed struct {
	model.Terms
	home  int
	start time.Time
}

// pack returns, in a random order, jobs that can fill so many resources exactly.
func pack(resources int, dice *rand.Rand) (jobs []packed) {
	draw := func(scale float64, most int) int { return min(1+int(scale*dice.ExpFloat64()), most) }
	for home := range resources {
		var busy [Hours]int
		for now := range Hours {
			for busy[now] < Cores {
				cores, length := min(draw(7.6, 40), Cores-busy[now]), min(draw(4.8, 35), Hours-now)
				for h := range length {
					busy[now+h] += cores
				}
				slack := dice.IntN(2*length + 1)
				before := dice.IntN(slack + 1)
				window := model.Window{Earliest: hour(max(now-before, 0)), Latest: hour(min(now+slack-before, Hours-length))}
				jobs = append(jobs, packed{model.Terms{Cores: cores, Length: time.Duration(length) * time.Hour, Window: window}, home, hour(now)})
			}
		}
	}
	dice.Shuffle(len(jobs), func(i, j int) { jobs[i], jobs[j] = jobs[j], jobs[i] })
	return jobs
}
