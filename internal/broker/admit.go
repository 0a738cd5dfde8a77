package broker

import (
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

func (b *Broker) checkSites(spec *model.Spec) error {
	for _, name := range spec.Sites {
		if !slices.ContainsFunc(b.ranked, func(s *site) bool { return s.Called(name) }) {
			return model.Invalidf("--site %q: no such site; want one of %s", name, strings.Join(b.siteNames(), ", "))
		}
	}
	return nil
}

// admit returns nil if some queue fits the job, or may once its site answers.
func (b *Broker) admit(owner string, spec *model.Spec, insist bool) error {
	if err := b.checkSites(spec); err != nil {
		return err
	}
	var verdicts []model.Verdict
	var asking, silent bool
	probe, roster := &job{Job: model.Job{Owner: owner, Spec: spec}}, b.roster(owner, spec)
	for i, s := range roster.sites {
		if why := roster.bars(i, spec); why != "" {
			verdicts = append(verdicts, model.Verdict{Site: s.Name, Decision: model.Rejected, Detail: why})
			continue
		}
		if s.desc != nil {
			for _, m := range s.match(spec) {
				decision, why := model.Rejected, m.Misfit
				if why == "" {
					decision, why = b.afford(probe, s, m.Target.Queue)
				}
				if decision != model.Rejected {
					return nil
				}
				verdicts = append(verdicts, verdict(s, m.Target, model.Rejected, why))
			}
		}
		// Nobody is turned away on the strength of an old description.
		if s.state == model.SiteUntried || s.state == model.SiteUp && b.now.Sub(s.describedAt) > s.Poll+freshFor {
			asking = true
			b.refresh(s)
		}
		silent = silent || s.desc == nil
	}
	switch {
	case splittable(spec) && b.couldShare(probe, spec.Split):
		return nil
	case asking && !insist:
		return ErrUndecided
	case silent:
		return nil
	case splittable(spec) && b.couldShare(probe, model.SplitAnywhere):
		verdicts = append(verdicts, model.Verdict{Site: "together", Decision: model.Rejected, Detail: "the sites that sign could, with --split"})
	}
	return &model.NoQueueError{Verdicts: verdicts, Slot: spec.Hold}
}
