// Package demo shows a race and a booking on three simulated queues. Only the queues and their load are made up:
// they are sites of the kind local, and the broker, the pilots and the commands are the real ones.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/serve"
)

const settings = `race: {widen_after: 1s}
sites:
  - {name: harbour, kind: local, cores: 16, price: 0.04}
  - {name: summit, kind: local, cores: 32, price: 0.06}
  - {name: campus, kind: local, cores: 8, price: 0.01}
`

// crowd is the others' jobs. Each fills its site. As on a real cluster, their time limits say little of when they end.
var crowd = []struct {
	site         string
	cores        int
	runs, limitS float64
}{
	{"harbour", 16, 19, 60}, {"summit", 32, 7, 600}, {"campus", 8, 26, 120},
}

// Demo is a broker of its own, in a folder of its own.
type Demo struct {
	*client.Client
	dir    string
	out    io.Writer
	began  time.Time
	stop   func()
	served chan error
}

// Start starts the broker. The story is told to out.
func Start(ctx context.Context, version string, out io.Writer) (d *Demo, err error) {
	d = &Demo{out: out, served: make(chan error, 1), began: time.Now()}
	if d.dir, err = os.MkdirTemp("", "berth-demo-"); err != nil {
		return nil, err
	}
	h := d.home()
	socket, err := h.Socket()
	if err := cmp.Or(err, os.WriteFile(h.ConfigFile, []byte(settings), 0o600)); err != nil {
		return nil, errors.Join(err, os.RemoveAll(d.dir))
	}
	d.Client = client.New(socket)
	serving, stop := context.WithCancel(context.WithoutCancel(ctx)) // it must outlast a Ctrl-C, to clear up
	d.stop = stop
	go func() {
		d.served <- serve.Run(serving, serve.Options{Home: h, Version: version, Log: slog.New(slog.DiscardHandler), Embedded: true})
	}()
	for _, err = d.Sites(ctx, true); errors.Is(err, client.ErrUnavailable) && len(d.served) == 0; _, err = d.Sites(ctx, true) {
		time.Sleep(10 * time.Millisecond)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Demo) home() home.Home {
	return home.Home{ConfigFile: filepath.Join(d.dir, "config.yaml"), State: d.dir}
}

// Close ends all that still runs, and removes the folder.
func (d *Demo) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	for busy := true; busy && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		slots, _ := d.Slots(ctx, client.SlotListOptions{States: []client.SlotState{"bound", "acquired", "active"}})
		for _, s := range slots.Slots {
			_, _ = d.Release(ctx, s.ID) // it is tried again
		}
		jobs, _ := d.Jobs(ctx, client.ListOptions{States: []client.JobState{client.Pending, client.Running}})
		for _, j := range jobs.Jobs {
			_, _ = d.Cancel(ctx, j.ID)
		}
		list, _ := d.Sites(ctx, false)
		busy = len(slots.Slots)+len(jobs.Jobs) > 0 || slices.ContainsFunc(list.Sites, func(s client.Site) bool { return s.LiveBids > 0 })
	}
	d.stop()
	err := <-d.served
	socket, _ := d.home().Socket()
	// The last pilot may still be on its way out.
	for os.RemoveAll(filepath.Dir(socket)); os.RemoveAll(d.dir) != nil && ctx.Err() == nil; {
		time.Sleep(50 * time.Millisecond)
	}
	return errors.Join(err, os.RemoveAll(d.dir))
}

func (d *Demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

func (d *Demo) tell(format string, args ...any) {
	d.say("  %4.1fs  "+format, append([]any{time.Since(d.began).Seconds()}, args...)...)
}

// Story is what happened.
type Story struct {
	Race client.Job  `json:"race"`
	Slot client.Slot `json:"slot"`
	Job  client.Job  `json:"job"` // in the slot
}

// Play fills the queues, races a command across them, and then books a slot and uses it.
func (d *Demo) Play(ctx context.Context) (story Story, err error) {
	d.say("1. Other people's jobs fill all three queues.")
	for _, other := range crowd {
		spec := client.JobSpec{Name: "somebody else's", Sites: []string{other.site}, Cores: other.cores, TimeS: other.limitS, Command: []string{"sleep", fmt.Sprint(other.runs)}}
		if _, err := d.follow(ctx, spec, func(j client.Job) bool { return j.State != client.Pending }); err != nil {
			return story, err
		}
		d.tell("%-8s all %d cores are busy, for up to %v", other.site, other.cores, time.Duration(other.limitS)*time.Second)
	}
	d.say("\n2. Nobody can know which will be free first, so Berth bids at each, and runs the job once.")
	if story.Race, err = d.race(ctx); err != nil {
		return story, err
	}
	d.say("\n3. For a set time, Berth states the odds first, and then keeps its word.")
	story.Slot, story.Job, err = d.book(ctx)
	return story, err
}

// follow submits a job, and watches it until it has ended or enough has been seen.
func (d *Demo) follow(ctx context.Context, spec client.JobSpec, seen func(client.Job) (enough bool)) (job client.Job, err error) {
	spec.SubmitDir = d.dir
	sub, err := d.Submit(ctx, spec)
	if err != nil {
		return job, err
	}
	for job, err = range d.Watch(ctx, sub.ID) {
		if err != nil || seen(job) {
			break
		}
	}
	return job, err
}

// relay passes on what a job has printed, which must have succeeded.
func (d *Demo) relay(ctx context.Context, job client.Job) error {
	var said strings.Builder
	if _, err := d.Logs(ctx, job.ID, &said, client.LogOptions{}); err != nil || job.State != client.Succeeded {
		return cmp.Or(err, fmt.Errorf("the demo's job %s: %s", job.State, *cmp.Or(job.Reason, new(said.String()))))
	}
	d.tell("it printed: %s", strings.TrimSpace(said.String()))
	return nil
}

func (d *Demo) race(ctx context.Context) (client.Job, error) {
	const script = `sleep 2; echo "hello from $BERTH_SITE, with $BERTH_CORES cores"`
	d.say("   $ berth run --cores 4 -- sh -c '%s'", script)
	told := map[string]bool{}
	once := func(site, news string) {
		if !told[site+news] {
			told[site+news] = true
			d.tell("%-8s %s", site, news)
		}
	}
	job, err := d.follow(ctx, client.JobSpec{Name: "hello", Cores: 4, TimeS: 30, Command: []string{"sh", "-c", script}}, func(j client.Job) bool {
		for _, b := range j.Bids {
			if b.NativeID != nil {
				once(b.Site, "a bid waits in its queue")
			}
			if b.StartedAt != nil {
				once(b.Site, "is free first, and starts the job")
			}
		}
		for _, b := range j.Bids {
			if b.StartedAt == nil && j.StartedAt != nil && (b.EndedAt != nil || j.State.Final()) {
				once(b.Site, "its bid is taken back")
			}
		}
		return false
	})
	if err != nil {
		return job, err
	}
	return job, d.relay(ctx, job)
}

func (d *Demo) book(ctx context.Context) (slot client.Slot, job client.Job, err error) {
	const ahead = 12 * time.Second
	at := time.Now().Add(ahead).Truncate(time.Second)
	d.say("   $ berth book --at %s --cores 24 --time 1m", at.Format(time.TimeOnly))
	booking, err := d.Book(ctx, client.JobSpec{Name: "forecast run", At: at, Cores: 24, TimeS: 60, SubmitDir: d.dir})
	if err != nil {
		return slot, job, err
	}
	slot = booking.Slots[0]
	d.tell("%s is booked at %s, %s sure", slot.ID, slot.Promise.Plan[0].Site, model.Percent(*slot.Probability))
	d.say("   $ berth run --slot %s --cores 24 -- date +%%T", slot.ID)
	job, err = d.follow(ctx, client.JobSpec{Name: "on time", Slot: slot.ID, Cores: 24, Command: []string{"date", "+%T"}}, func(client.Job) bool { return false })
	if err == nil {
		err = d.relay(ctx, job)
	}
	if err != nil {
		return slot, job, err
	}
	d.tell("it started %.1f s after the time that was promised", job.StartedAt.Sub(at).Seconds())
	slot, err = d.Release(ctx, slot.ID)
	return slot, job, err
}
