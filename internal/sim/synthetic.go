package sim

import (
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/berth/berth/internal/format/joblog"
)

// Synthetic makes up n jobs that offer a machine of so many cores that share of its capacity. They
// arrive at random; widths are powers of two up to half the machine; run times are log-uniform from a
// minute to 12 hours, and each job asks for one to four times what it needs.
func Synthetic(n, cores int, load float64, seed uint64) []joblog.Job {
	random := rand.New(rand.NewPCG(seed, 3))
	jobs := make([]joblog.Job, n)
	widths := max(bits.Len(uint(cores/2)), 1)
	var work float64
	for i := range jobs {
		run := 60 * math.Pow(720, random.Float64())
		jobs[i] = joblog.Job{ID: joblog.ID(i + 1), Cores: 1 << random.IntN(widths), Run: int64(run), Limit: int64(run * (1 + 3*random.Float64()))}
		work += float64(jobs[i].Cores) * run
	}
	gap, at := work/float64(n)/float64(cores)/load, 0.0
	for i := range jobs {
		jobs[i].Submit = int64(at)
		at += gap * random.ExpFloat64()
	}
	return jobs
}
