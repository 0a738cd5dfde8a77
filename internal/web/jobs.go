package web

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

const (
	// pageSize is how many rows a list has, and racesShown how many jobs, and slots, the overview's timeline.
	pageSize, racesShown = 50, 8
	// outputShown is how much of the end of a stream a page has.
	outputShown = 128 << 10
)

func (v *visit) overview(w http.ResponseWriter) error {
	var data struct {
		Running, Waiting, Failed, All, Slots int
		Timeline                             timeline
		Promises                             []client.Agreement
		AtRisk                               int
	}
	ctx := v.r.Context()
	var errs [5]error
	var counts client.Counts
	var live, latest client.JobList
	var slots client.SlotList
	var agreements client.AgreementList
	counts, errs[0] = v.Counts(ctx, "")
	live, errs[1] = v.Jobs(ctx, client.ListOptions{States: []client.JobState{client.Running}, Limit: racesShown})
	latest, errs[2] = v.Jobs(ctx, client.ListOptions{Limit: racesShown})
	slots, errs[3] = v.Slots(ctx, client.SlotListOptions{States: []client.SlotState{"bound", "acquired", "active"}, Limit: pageSize})
	agreements, errs[4] = v.Agreements(ctx, client.AgreementListOptions{Limit: 2 * pageSize})
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	data.Running, data.Waiting, data.Slots = counts.Jobs[client.Running]+counts.Jobs[client.Cancelling], counts.Jobs[client.Pending], len(slots.Slots)
	for _, n := range counts.Jobs {
		data.All += n
	}
	data.Failed = counts.Jobs[client.Failed] + counts.Jobs[client.Lost]

	var races []race
	for _, s := range slots.Slots[:min(len(slots.Slots), racesShown)] {
		races = append(races, v.slotRace(s, maxLanes))
	}
	for _, j := range slices.Concat(latest.Jobs, live.Jobs) {
		// What ended long before the latest would squeeze the rest.
		stale := j.EndedAt != nil && latest.Jobs[0].SubmittedAt.Sub(*j.EndedAt) > max(4*v.Now.Sub(latest.Jobs[0].SubmittedAt), recently)
		if !stale && !slices.ContainsFunc(races, func(r race) bool { return r.ID == j.ID }) {
			races = append(races, v.jobRace(j, maxLanes))
		}
	}
	data.Timeline = v.draw(races...)
	for _, a := range agreements.Agreements {
		open := a.State == client.AgreementActive || a.State == client.AgreementPending
		if a.State == client.AgreementViolated && v.Now.Sub(a.LatestFinish) < model.Day || open && a.Warning != nil {
			data.Promises = slices.Insert(data.Promises, data.AtRisk, a)
			data.AtRisk++
		} else if open {
			data.Promises = append(data.Promises, a)
		}
	}
	return show(v, w, http.StatusOK, "overview", "Overview", "/", data)
}

const recently = 10 * time.Minute

// older returns the link to the next page of a list, or "".
func (v *visit) older(next *string) string {
	if next == nil {
		return ""
	}
	query := v.r.URL.Query()
	query.Set("before", *next)
	return "?" + query.Encode()
}

func (v *visit) filter() client.Filter {
	f := client.Filter{Name: v.Field("name"), User: v.Field("user")}
	if f.Name != "" && !strings.ContainsAny(f.Name, "*?[") {
		f.Name = "*" + f.Name + "*"
	}
	return f
}

func (v *visit) jobs(w http.ResponseWriter) error {
	opts := client.ListOptions{Filter: v.filter(), Before: v.Field("before"), Limit: pageSize}
	switch state := client.JobState(v.Field("state")); state {
	case "":
	case client.Failed:
		opts.States = []client.JobState{client.Failed, client.Lost}
	default:
		opts.States = []client.JobState{state}
	}
	list, err := v.Jobs(v.r.Context(), opts)
	if err != nil {
		return err
	}
	type data struct {
		Jobs     []client.Job
		Older    string
		Filtered bool
		States   []string
	}
	return show(v, w, http.StatusOK, "jobs", "Jobs", "/jobs",
		data{list.Jobs, v.older(list.Next), opts.States != nil || opts.Name != "", []string{"pending", "running", "succeeded", "failed", "cancelled"}})
}

func (v *visit) job(w http.ResponseWriter) error {
	x, err := v.Explain(v.r.Context(), v.r.PathValue("id"))
	if err != nil {
		return err
	}
	type data struct {
		client.Explanation
		Timeline timeline
		Streams  []string
	}
	x.Events = x.Events[max(len(x.Events)-4*pageSize, 0):]
	return show(v, w, http.StatusOK, "job", x.ID+" "+plain(x.Name), "/jobs", data{x, v.draw(v.jobRace(x.Job, maxOwnLanes)), []string{"stdout", "stderr"}})
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	if *t = append(*t, p...); len(*t) > 2*outputShown {
		*t = slices.Clone((*t)[len(*t)-outputShown:])
	}
	return len(p), nil
}

// output answers with what a job has printed from an offset on, as text, and with the next offset.
func (v *visit) output(w http.ResponseWriter) error {
	var text tail
	offset, _ := strconv.ParseInt(v.Field("offset"), 10, 64)
	n, err := v.Logs(v.r.Context(), v.r.PathValue("id"), &text, client.LogOptions{Stream: client.Stream(v.Field("stream")), Offset: offset})
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Berth-Offset", strconv.FormatInt(offset+n, 10))
	if int64(len(text)) < n {
		text = append([]byte("… berth logs has all of it\n"), text...)
	}
	_, _ = io.WriteString(w, plain(string(text))) // the browser may have gone
	return nil
}

func (v *visit) cancelJob(w http.ResponseWriter) error {
	job, err := v.Cancel(v.r.Context(), v.r.PathValue("id"))
	return v.goTo(w, "/jobs/"+job.ID, err)
}
