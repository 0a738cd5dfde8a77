package daemon

import (
	"context"
	"fmt"
	"time"

	"github.com/berth/berth/internal/model"
)

func expiring(c *model.Credential, now time.Time) bool {
	return c.Expired(now.Add(model.ExpiryWarnings[0]))
}

func expiryText(c *model.Credential, now time.Time) string {
	when := "has expired"
	if !c.Expired(now) {
		when = "expires in " + model.FormatDuration(c.ExpiresAt.Sub(now).Round(time.Second))
	}
	return fmt.Sprintf("your credential %s for %s %s; berth credential add %[2]s replaces it", c.Name, c.Site, when)
}

// expiryNotices tells a user who submits of the credentials that won't last.
func (t *term) expiryNotices(now time.Time, owner string) (notices []string) {
	for _, c := range t.credentials {
		if c.Owner == owner && expiring(c, now) {
			notices = append(notices, expiryText(c, now))
		}
	}
	return notices
}

// watchExpiries warns the owners whose warnings are due, and comes back for the next.
func (t *term) watchExpiries(now time.Time) {
	d, next := t.daemon, time.Hour // a timer does not count the time that a machine sleeps
	for _, c := range t.credentials {
		if due := c.NextWarning(); !due.IsZero() && !due.After(now) {
			told := model.Records{Events: []model.Event{{At: now, Owner: c.Owner, Kind: model.EventExpiring, Site: c.Site, Detail: expiryText(c, now)}}}
			told.Letters = address(&told.Events[0], model.TopicExpiring, ownMailbox(c.Owner, d.settings.SMTP), d.settings.Notify)
			warned := *c
			if warned.WarnedAt = now; d.store.PutCredential(t.ctx, &warned, told) != nil {
				next = recoverAfter
				continue
			}
			d.log.Warn(string(model.EventExpiring), "user", c.Owner, "detail", told.Events[0].Detail)
			d.watchers.committed(&told, t.ParentOf)
			d.post.Wake()
			*c, t.outdated = warned, t.outdated || c.Expired(now)
		}
		if due := c.NextWarning(); !due.IsZero() {
			next = min(next, due.Sub(now))
		}
	}
	if len(t.credentials) > 0 {
		timer := time.AfterFunc(next, func() { t.post(t.watchExpiries) })
		context.AfterFunc(t.ctx, func() { timer.Stop() })
	}
}
