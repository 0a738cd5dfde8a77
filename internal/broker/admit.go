package broker

import (
	"strings"

	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
)

func (b *Broker) checkSites(spec *model.Spec) error {
	for _, name := range spec.Sites {
		if s := b.sites[name]; s == nil || s.Retired {
			return model.Invalidf("--site %q: no such site; want one of %s", name, strings.Join(b.siteNames(), ", "))
		}
	}
	return nil
}

// admit returns nil if some queue fits the job, or may once its site answers.
func (b *Broker) admit(spec *model.Spec, insist bool) error {
	if err := b.checkSites(spec); err != nil {
		return err
	}
	var verdicts []model.Verdict
	var asking, silent bool
	for _, s := range b.ranked {
		if why := match.Settings(spec, &s.Site); why != "" {
			verdicts = append(verdicts, model.Verdict{Site: s.Name, Decision: model.Rejected, Detail: why})
			continue
		}
		if s.desc != nil {
			for _, m := range s.match(spec) {
				if m.Misfit == "" {
					return nil
				}
				verdicts = append(verdicts, verdict(s, m.Target, model.Rejected, m.Misfit))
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
	case asking && !insist:
		return ErrUndecided
	case silent:
		return nil
	}
	return &model.NoQueueError{Verdicts: verdicts, Slot: spec.Hold}
}
