package htcondor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// jobAd is a job in the queue.
type jobAd struct {
	ClusterID, ProcID, JobStatus, JobUniverse number
	Owner, BerthTag, HoldReason               text
	HoldReasonCode, BerthBegin, DeferralTime  number
	RequestCpus, CpusProvisioned              number
	QDate, EnteredCurrentStatus               number
	MaxRuntime, AllowedExecuteDuration        number
}

const jobAttributes = "ClusterId,ProcId,JobStatus,JobUniverse,Owner,BerthTag,HoldReason,HoldReasonCode,BerthBegin,DeferralTime," +
	"RequestCpus,CpusProvisioned,QDate,EnteredCurrentStatus,MaxRuntime,AllowedExecuteDuration"

// The values of JobStatus.
const (
	idle = iota + 1
	running
	removed
	completed
	held
	transferring
	suspended
)

// A removed job is listed for as long as its processes are being ended, so it has not ended yet.
var states = map[number]struct {
	name  string
	phase model.Phase
}{
	idle:         {"Idle", model.PhaseWaiting},
	running:      {"Running", model.PhaseRunning},
	removed:      {"Removed", model.PhaseUnclear},
	completed:    {"Completed", model.PhaseEnded},
	held:         {"Held", model.PhaseWaiting},
	transferring: {"TransferringOutput", model.PhaseRunning},
	suspended:    {"Suspended", model.PhaseRunning},
}

const (
	// The holds that somebody means to release: by condor_hold, by a submission's "hold", and while spooling.
	heldByUser, heldAtSubmit, heldToSpool = 1, 15, 16
	// The universes that take no machine of the pool.
	schedulerUniverse, gridUniverse, localUniverse = 7, 9, 12
)

// Snapshot implements [site.Driver].
func (d *Driver) Snapshot(ctx context.Context, _ []string) (model.Snapshot, error) {
	owner, err := d.owner(ctx)
	if err != nil {
		return model.Snapshot{}, err
	}
	jobs, now, err := ads[jobAd](ctx, d, jobAttributes, "condor_q", "-allusers")
	if err != nil {
		return model.Snapshot{}, err
	}
	snapshot := readJobs(jobs, owner, now)
	if slots, err := d.slots(ctx); err == nil {
		snapshot.Load = load(slots)
	}
	return snapshot, nil
}

func readJobs(jobs []jobAd, owner string, now time.Time) (snapshot model.Snapshot) {
	for _, j := range jobs {
		own := string(j.Owner) == owner
		if own {
			snapshot.Entries = append(snapshot.Entries, j.entry(now))
		}
		if o, competes := j.other(now); competes && (!own || j.BerthTag == "") {
			snapshot.Others = append(snapshot.Others, o)
		}
	}
	return snapshot
}

func (j *jobAd) early(now time.Time) bool {
	return int64(max(j.BerthBegin, j.DeferralTime)) > now.Unix()
}

func (j *jobAd) entry(now time.Time) model.Entry {
	state := states[j.JobStatus]
	e := model.Entry{
		Handle: model.Handle{ID: fmt.Sprintf("%d.%d", j.ClusterID, j.ProcID)},
		Tag:    string(j.BerthTag), State: cmp.Or(state.name, fmt.Sprint(j.JobStatus)), Phase: state.phase,
	}
	switch code := j.HoldReasonCode; {
	case j.JobStatus == held:
		e.Reason, e.Hopeless = string(j.HoldReason), code != heldByUser && code != heldAtSubmit && code != heldToSpool
	case j.JobStatus <= running && j.early(now): // a deferred job shows as running while it waits
		e.Phase, e.Reason = model.PhaseWaiting, "BeginTime"
	}
	return e
}

// other returns a job as a competitor, unless it has ended or waits for more than its turn.
func (j *jobAd) other(now time.Time) (o model.Other, competes bool) {
	since := func(t number) time.Duration { return command.Since(now, command.Epoch(int64(t))) }
	cores := j.RequestCpus
	switch u := j.JobUniverse; {
	case u == schedulerUniverse, u == gridUniverse, u == localUniverse:
		return o, false
	case states[j.JobStatus].phase == model.PhaseRunning:
		o.Running, o.Ran, cores = true, since(j.EnteredCurrentStatus), cmp.Or(j.CpusProvisioned, cores)
	case j.JobStatus != idle || j.early(now):
		return o, false
	}
	o.Key, o.Partition, o.Owner = int64(j.ClusterID)<<24|int64(j.ProcID), partition, forecast.Hash(string(j.Owner))
	o.Cores, o.Waited = int(min(max(cores, 1), model.MaxCount)), max(since(j.QDate)-o.Ran, 0)
	o.Limit = min(time.Duration(cmp.Or(j.AllowedExecuteDuration, j.MaxRuntime))*time.Second, model.MaxDuration)
	return o, true
}
