package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/store"
)

const (
	defaultAge = 30 * model.Day
	// pruneStep is how many jobs one transaction deletes, and so bounds how long the loop is held up.
	pruneStep = 200
	// settlePatience is how long a prune waits for what it names, and has only just ended, to be tidied.
	settlePatience = 3 * time.Second
)

// pruning is one prune. It reads the store and removes files beside the loop, which only deletes rows.
// Files go before the rows that name them, so that a prune which is cut short can be finished by another.
type pruning struct {
	*Daemon
	opts           client.PruneOptions
	began, cutoff  time.Time
	named          map[model.JobID]bool
	awaitedBy      map[model.JobID]model.JobID
	folderNeededBy map[string]model.JobID // by tag
	sweeper        sweeper

	gone    map[model.JobID]bool
	lines   map[string]bool
	folders map[string][]string // that are held for the jobs that are gone, by owner
	result  client.Pruned
}

// Prune removes jobs and slots that have ended, with their files here and at the sites.
func (d *Daemon) Prune(ctx context.Context, owner string, opts client.PruneOptions) (client.Pruned, error) {
	p := &pruning{
		folders: map[string][]string{},
		Daemon:  d, opts: opts, named: map[model.JobID]bool{}, gone: map[model.JobID]bool{}, lines: map[string]bool{},
		result: client.Pruned{DryRun: opts.DryRun, Jobs: []string{}, Slots: []string{}, Kept: []client.Kept{}},
	}
	jobs, slots, err := p.choose(ctx, owner)
	if err == nil {
		err = p.readReliances(ctx)
	}
	if err == nil {
		p.sweeper, err = d.newSweeper(ctx, opts)
	}
	if err != nil {
		return p.result, err
	}
	defer p.sweeper.close()
	if p.result.Jobs, err = pruneAll(ctx, p, jobs, d.store.JobRemains, p.judgeJob); err != nil {
		return p.result, err
	}
	if p.result.Slots, err = pruneAll(ctx, p, slots, d.store.SlotRemains, p.judgeSlot); err != nil || opts.DryRun {
		return p.result, err
	}
	d.log.Info("pruned", "jobs", len(p.result.Jobs), "slots", len(p.result.Slots), "kept", len(p.result.Kept))
	return p.result, errors.Join(p.dropLines(ctx), p.dropHeld(ctx, owner), p.dropUnused(ctx))
}

// choose returns the jobs and the booked slots to look at.
func (p *pruning) choose(ctx context.Context, owner string) (jobs []model.JobID, slots []model.SlotID, err error) {
	if p.began = wallTime(); len(p.opts.IDs) == 0 {
		p.cutoff = p.began.Add(-defaultAge)
		if s := p.opts.OlderThanS; s != nil {
			p.cutoff = p.began.Add(-time.Duration(*s * float64(time.Second)))
		}
		if jobs, err = p.store.EndedJobs(ctx, owner, p.cutoff); err == nil {
			slots, err = p.store.EndedSlots(ctx, owner)
		}
		return jobs, slots, err
	}
	if p.opts.OlderThanS != nil {
		return nil, nil, model.Invalidf("--older-than does not go with ids, which are removed whatever their age; give one or the other")
	}

	patience, giveUp := context.WithTimeout(ctx, settlePatience)
	defer giveUp()
	for _, name := range p.opts.IDs {
		records, err := p.find(ctx, owner, name)
		if err != nil {
			return nil, nil, err
		}
		if len(records.Jobs) > 0 && !records.Jobs[0].Spec.Hold {
			id := records.Jobs[0].ID
			jobs, p.named[id] = append(jobs, id), true
		} else if s := records.Slots[0]; !s.State.Final() {
			p.keep(s.ID, fmt.Sprintf("it is %s; cancel it first", s.State), false)
		} else {
			guests, err := p.store.Guests(ctx, s.ID)
			if err != nil {
				return nil, nil, err
			}
			jobs, slots = append(jobs, guests...), append(slots, s.ID)
		}
		p.awaitSettled(patience, records.Jobs)
	}
	own, err := p.store.SlotsMadeFor(ctx, jobs)
	return sortedSet(jobs), sortedSet(append(slots, own...)), err
}

func sortedSet[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}

func (p *pruning) find(ctx context.Context, owner, name string) (model.Records, error) {
	if owner == model.Anyone {
		owner, _ = p.OwnerOf(ctx, name) // what follows fails for the same reason
	}
	if id, err := model.ParseSlotID(name); err == nil {
		return p.store.Slot(ctx, owner, id)
	}
	id, err := model.ParseJobID(name)
	if err != nil {
		return model.Records{}, err
	}
	return p.store.Job(ctx, owner, id)
}

func (p *pruning) awaitSettled(ctx context.Context, jobs []*model.Job) {
	for _, j := range jobs {
		if ids := []model.JobID{j.ID}; j.State.Final() && !j.Settled {
			_ = p.follow(ctx, subject{jobs: ids}, func() (bool, error) { // one that takes longer is kept, with that reason
				now, err := p.store.JobRemains(ctx, ids)
				return now[j.ID] == nil || settled(now[j.ID]), err
			})
		}
	}
}

func settled(r *store.Remains) bool {
	return !slices.ContainsFunc(r.Jobs, func(j *model.Job) bool { return !j.Settled })
}

var tagForm = regexp.MustCompile(model.TagPrefix + `j\d+-b\d+-[0-9a-f]+`)

func (p *pruning) readReliances(ctx context.Context) error {
	p.awaitedBy, p.folderNeededBy = map[model.JobID]model.JobID{}, map[string]model.JobID{}
	reliances, err := p.store.Reliances(ctx)
	for _, r := range reliances {
		for _, id := range r.After {
			p.awaitedBy[id] = r.Job
		}
		for _, tag := range tagForm.FindAllString(strings.Join(r.Paths, " "), -1) {
			p.folderNeededBy[tag] = r.Job
		}
	}
	return err
}

// A judge says whether something is to go, and if that needs saying, why not.
type judge[ID any] func(context.Context, ID, *store.Remains) (goes bool, why string, err error)

const untidy = "it is still being tidied at its sites; try again later"

func (p *pruning) young(j *model.Job) bool { return !p.cutoff.IsZero() && j.EndedAt.After(p.cutoff) }

func (p *pruning) judgeJob(_ context.Context, id model.JobID, r *store.Remains) (bool, string, error) {
	j, insist := r.Jobs[len(r.Jobs)-1], p.named[id] || p.opts.Force
	needed := slices.IndexFunc(r.Bids, func(b *model.Bid) bool { return p.folderNeededBy[b.Tag] != 0 })
	switch {
	case !j.State.Final():
		return false, fmt.Sprintf("it is %s; cancel it first", j.State), nil
	case p.young(j):
		return false, "", nil
	case !settled(r):
		return false, untidy, nil
	case p.awaitedBy[id] != 0:
		return false, fmt.Sprintf("%s comes after it, and has not ended", p.awaitedBy[id]), nil
	case needed >= 0:
		return false, fmt.Sprintf("%s uses its folder, and has not ended", p.folderNeededBy[r.Bids[needed].Tag]), nil
	case !insist && j.Delivery.Incomplete:
		return false, "some results exist only at the site; name it, or use --force", nil
	case !insist && (j.State == model.JobLost || j.Tally != nil && j.Tally.Lost.Len() > 0):
		return false, "it was lost, and may have left results at the site; name it, or use --force", nil
	}
	return true, "", nil
}

func (p *pruning) judgeSlot(ctx context.Context, id model.SlotID, r *store.Remains) (bool, string, error) {
	if slices.ContainsFunc(r.Jobs, p.young) {
		return false, "", nil
	}
	guests, err := p.store.Guests(ctx, id)
	if i := slices.IndexFunc(guests, func(id model.JobID) bool { return !p.gone[id] }); i >= 0 {
		return false, fmt.Sprintf("its job %s stays", guests[i]), err
	}
	return settled(r), untidy, err
}

func (p *pruning) keep(id fmt.Stringer, why string, failed bool) {
	p.result.Kept = append(p.result.Kept, client.Kept{ID: id.String(), Reason: why, Failed: failed})
}

// pruneAll removes those of the jobs, or slots, that are to go, and returns their ids.
func pruneAll[ID interface {
	~int64
	String() string
}](ctx context.Context, p *pruning, ids []ID, read func(context.Context, []ID) (map[ID]*store.Remains, error), decide judge[ID]) ([]string, error) {
	removed := []string{}
	for page := range slices.Chunk(ids, pruneStep) {
		remains, err := read(ctx, page)
		if err != nil {
			return nil, err
		}
		var doomed []ID
		var all []*store.Remains
		for _, id := range page {
			r := remains[id]
			if r == nil {
				continue
			}
			switch goes, why, err := decide(ctx, id, r); {
			case err != nil:
				return nil, err
			case goes:
				doomed, all = append(doomed, id), append(all, r)
			case why != "":
				p.keep(id, why, false)
			}
		}
		failures, err := p.remove(ctx, all)
		if err != nil {
			return nil, err
		}
		for i, id := range doomed {
			if jobs := all[i].Jobs; p.gone[jobs[len(jobs)-1].ID] {
				removed = append(removed, id.String())
			} else if why := failures[all[i]]; why != "" {
				p.keep(id, why, true)
			}
		}
	}
	return removed, nil
}

// remove removes the files of the remains, and then the rows of those that have none left. It returns
// what is in the way of the others.
func (p *pruning) remove(ctx context.Context, all []*store.Remains) (map[*store.Remains]string, error) {
	failures := p.sweeper.sweep(ctx, all)
	var ids []model.JobID
	for _, r := range all {
		for i := 0; i < len(r.Jobs) && failures[r] == "" && !p.opts.DryRun; i++ {
			if err := cmp.Or(p.logs.Remove(r.Jobs[i].ID), p.depot.Remove(r.Jobs[i].ID)); err != nil {
				failures[r] = err.Error()
			}
		}
		for i := 0; i < len(r.Jobs) && failures[r] == ""; i++ {
			ids, p.lines[r.Lines] = append(ids, r.Jobs[i].ID), true
			p.folders[r.Jobs[i].Owner] = append(p.folders[r.Jobs[i].Owner], r.Held...)
		}
	}
	for step := range slices.Chunk(ids, pruneStep) {
		if !p.opts.DryRun {
			err := p.do(ctx, func(t *term, _ time.Time) (err error) {
				step, err = p.store.Forget(t.ctx, step, p.began)
				return err
			})
			if err != nil {
				return nil, err
			}
		}
		for _, id := range step {
			p.gone[id] = true
		}
	}
	return failures, ctx.Err()
}

// dropLines removes the broker's copies of the lines of the arrays that are gone, unless others have them too.
func (p *pruning) dropLines(ctx context.Context) error {
	if delete(p.lines, ""); len(p.lines) == 0 {
		return nil
	}
	inUse, err := p.store.LinesInUse(ctx)
	if err != nil {
		return err
	}
	for path := range p.lines {
		if inside, _ := filepath.Rel(p.files, path); filepath.IsLocal(inside) && !slices.Contains(inUse, path) {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// dropHeld removes the uploads and the results that no job is left for.
func (p *pruning) dropHeld(ctx context.Context, asker string) error {
	if asker != model.Anyone {
		p.folders[asker] = slices.Clip(p.folders[asker]) // so that it is among them
	}
	for owner, folders := range p.folders {
		if err := p.sweepHeld(ctx, owner, folders); err != nil {
			return err
		}
	}
	return nil
}

// dropUnused deletes the slots that have no job left, and the quotes that have expired.
func (p *pruning) dropUnused(ctx context.Context) error {
	slots, err := p.store.EmptySlots(ctx)
	if err != nil {
		return err
	}
	for step := range slices.Chunk(slots, pruneStep) {
		if err := p.do(ctx, func(t *term, _ time.Time) error { return p.store.ForgetSlots(t.ctx, step) }); err != nil {
			return err
		}
	}
	return p.do(ctx, func(t *term, now time.Time) error { return p.store.ForgetQuotes(t.ctx, now) })
}
