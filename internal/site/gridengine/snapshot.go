package gridengine

import (
	"cmp"
	"context"
	"encoding/xml"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/command"
)

// listing is what "qstat -xml -f" prints.
type listing struct {
	// qstat prints its failures as XML too, under other names, and those must not pass for an empty queue.
	XMLName   xml.Name   `xml:"job_info"`
	Instances []instance `xml:"queue_info>Queue-List"`
	Pending   []job      `xml:"job_info>job_list"`
}

// instance is a queue on one host.
type instance struct {
	Name      string    `xml:"name"` // queue@host
	Type      string    `xml:"qtype"`
	State     string    `xml:"state"` // empty while it takes jobs
	Used      count     `xml:"slots_used"`
	Slots     count     `xml:"slots_total"`
	Resources resources `xml:"resource"`
	Jobs      []job     `xml:"job_list"`
}

func (i *instance) names() (queue, host string) {
	queue, host, _ = strings.Cut(i.Name, "@")
	return queue, host
}

type job struct {
	ID        int64     `xml:"JB_job_number"`
	Name      string    `xml:"JB_name"`
	Owner     string    `xml:"JB_owner"`
	State     string    `xml:"state"`
	Submitted string    `xml:"JB_submission_time"`
	Started   string    `xml:"JAT_start_time"`
	Slots     count     `xml:"slots"`
	Tasks     string    `xml:"tasks"`
	Requests  resources `xml:"hard_request"`
	Queues    []string  `xml:"hard_req_queue"`
}

// count is a number of slots. One that can't be read is 0, and does not hide the rest of the listing.
type count int

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *count) UnmarshalText(text []byte) error {
	*n = count(command.Count(strings.TrimSpace(string(text))))
	return nil
}

type resources []struct {
	Name  string `xml:"name,attr"`
	Value string `xml:",chardata"`
}

func (all resources) get(name string) string {
	for _, r := range all {
		if r.Name == name {
			return r.Value
		}
	}
	return ""
}

// list runs qstat for everybody's jobs. It also returns the time by the site's clock.
func (d *Driver) list(ctx context.Context, options ...string) (listing, time.Time, error) {
	out, err := d.Run(ctx, command.Timeout, append([]string{"qstat", "-xml", "-u", "*"}, options...))
	if err != nil {
		return listing{}, out.At, err
	}
	l, err := decode[listing]("qstat", out.Stdout)
	return l, out.At, err
}

// Snapshot implements [site.Driver].
func (d *Driver) Snapshot(ctx context.Context, _ []string) (model.Snapshot, error) {
	c, err := d.known(ctx)
	if err != nil {
		return model.Snapshot{}, err
	}
	l, now, err := d.list(ctx, "-f", "-r", "-s", "a")
	if err != nil {
		return model.Snapshot{}, err
	}
	if slices.ContainsFunc(l.Pending, func(j job) bool { return j.State == "qw" && model.FindTag(j.Name) == "" }) {
		// A job that waits for its begin time looks like any other.
		deferred, _, _ := d.list(ctx, "-s", "ha")
		for i, j := range l.Pending {
			if model.FindTag(j.Name) == "" && slices.ContainsFunc(deferred.Pending, func(o job) bool { return o.ID == j.ID }) {
				l.Pending[i].State = "hqw"
			}
		}
	}
	snapshot := l.snapshot(c.user, c.desc.DefaultPartition(), now)
	for i, e := range snapshot.Entries {
		if e.Hopeless && e.Tag != "" {
			text, _ := d.Query(ctx, command.Timeout, "qstat", "-j", e.Handle.ID)
			if m := errorReason.FindStringSubmatch(text); m != nil {
				snapshot.Entries[i].Reason += ": " + m[1]
			}
		}
	}
	return snapshot, nil
}

var errorReason = regexp.MustCompile(`(?m)^error reason +\d+: +(?:.*?\[\d+:\d+\]: )?(?:error: )?(.+)`)

func (l *listing) snapshot(user, defaultQueue string, now time.Time) model.Snapshot {
	snapshot := model.Snapshot{Load: l.load()}
	entered, others := map[int64]bool{}, map[int64]int{}
	add := func(j job, queue string) {
		var tag string
		if j.Owner == user {
			if tag = model.FindTag(j.Name); !entered[j.ID] {
				entered[j.ID] = true
				snapshot.Entries = append(snapshot.Entries, j.entry(tag))
			}
		}
		if running := j.phase() == model.PhaseRunning; tag == "" && (running || j.State == "qw" || j.State == "Rq") {
			o := j.other(queue, running, now)
			if i, seen := others[o.Key]; seen { // a job is listed under each host that it is on
				snapshot.Others[i].Cores += o.Cores
			} else {
				others[o.Key] = len(snapshot.Others)
				snapshot.Others = append(snapshot.Others, o)
			}
		}
	}
	for _, i := range l.Instances {
		queue, _ := i.names()
		for _, j := range i.Jobs {
			add(j, queue)
		}
	}
	for _, j := range l.Pending {
		queue, _, _ := strings.Cut(cmp.Or(j.Queues...), "@")
		if _, known := snapshot.Load[queue]; !known {
			queue = defaultQueue
		}
		add(j, queue)
	}
	return snapshot
}

func (l *listing) load() model.Load {
	load := model.Load{}
	for _, i := range l.Instances {
		queue, _ := i.names()
		sum := load[queue]
		if sum.Cores += int(i.Slots); i.State == "" {
			sum.FreeCores += int(max(i.Slots-i.Used, 0))
		}
		load[queue] = sum
	}
	return load
}

// phase reads the letters of a state. A job that has ended is not listed.
func (j *job) phase() model.Phase {
	switch {
	case strings.ContainsAny(j.State, "qw"):
		return model.PhaseWaiting
	case strings.ContainsAny(j.State, "rtsST"):
		return model.PhaseRunning
	}
	return model.PhaseUnclear
}

func (j *job) entry(tag string) model.Entry {
	e := model.Entry{Handle: model.Handle{ID: strconv.FormatInt(j.ID, 10)}, Tag: tag, State: j.State, Phase: j.phase()}
	switch {
	case e.Phase != model.PhaseWaiting:
	case strings.Contains(j.State, "E"):
		e.Reason, e.Hopeless = "in error ("+j.State+")", true
	case strings.Contains(j.State, "h"):
		e.Reason = "held"
	}
	return e
}

// other returns a job as a competitor. An array's waiting tasks count as the first of them. The listing
// does not say how long a running job had waited.
func (j *job) other(queue string, running bool, now time.Time) model.Other {
	first, _, _ := strings.Cut(strings.ReplaceAll(j.Tasks, ",", "-"), "-")
	return model.Other{
		Key: j.ID + int64(command.Count(first))<<32, Partition: queue, Cores: int(j.Slots), Running: running, Owner: forecast.Hash(j.Owner),
		Limit:  command.Limit(cmp.Or(j.Requests.get("h_rt"), j.Requests.get("s_rt"))),
		Waited: command.Since(now, readTime(j.Submitted)), Ran: command.Since(now, readTime(j.Started)),
	}
}

// readTime reads a time that a query printed. Anything else is zero.
func readTime(s string) time.Time {
	t, _ := time.Parse("2006-01-02T15:04:05", s)
	return t
}
