package cli

import (
	"testing"
	"time"

	"github.com/berth/berth/client"
)

func TestTheMeterTellsCountsAndTheTimeLeft(t *testing.T) {
	array := func(meanS float64, running, pending int) client.Job {
		return client.Job{
			ID: "j1", Array: &client.Array{Size: 1000, MeanS: &meanS},
			Tasks: map[client.JobState]int{client.Failed: 2, client.Running: running, client.Pending: pending},
		}
	}
	var m meter
	for i, step := range []struct {
		job  client.Job
		bar  bool
		want string
	}{
		{array(0.01, 4, 896), false, "j1: 100/1000 done, 2 failed, 4 running"},
		{array(0.01, 4, 496), true, "j1 [==========          ] 500/1000 done, 2 failed, 4 running, about 13s left"},
		{array(60, 10, 20), false, "j1: 970/1000 done, 2 failed, 10 running, about 2m31s left"},
	} {
		if got := m.text(step.job, step.bar, time.Unix(int64(10*i), 0)); got != step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}
