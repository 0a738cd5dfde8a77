package intake

import (
	"slices"
	"strings"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/remote"
)

// maxTargets bounds those that one job may notify.
const maxTargets = 8

// mailOptions are the directives, of any dialect, that have a scheduler send mail.
var mailOptions = []string{"mail-type", "mail-user", "m", "M", "notification", "notify_user"}

// takeMail has the broker send the mail that a script asks for, since a scheduler would tell of bids and not of
// the job. A bare name is left for [Address] to complete.
func takeMail(spec *model.Spec, p batch.Portable, smtp config.SMTP) (notices []string) {
	var topics []model.Topic
	for i, wanted := range []bool{p.MailBegin, p.MailEnd, p.MailAbort} {
		if wanted {
			topics = append(topics, []model.Topic{model.TopicStarted, model.TopicEnded, model.TopicFailed}[i])
		}
	}
	if topics == nil {
		return nil
	}
	if smtp.Server == "" {
		return []string{spec.Command[0] + ": its mail is left to the clusters, which may also tell of a bid that lost; with smtp in config.yaml, Berth sends it"}
	}
	for address := range strings.SplitSeq(p.MailTo, ",") {
		spec.Notify = append(spec.Notify, model.Subscription{Target: model.MailTo + strings.TrimSpace(address), Topics: topics})
	}
	spec.Script.Directives = slices.DeleteFunc(spec.Script.Directives, func(d model.Directive) bool { return slices.Contains(mailOptions, d.Name) })
	return nil
}

func setNotify(spec *model.Spec, in client.JobSpec, smtp config.SMTP) error {
	var topics []model.Topic
	for _, name := range in.NotifyOn {
		if topics = append(topics, model.Topic(name)); !slices.Contains(model.Topics, model.Topic(name)) {
			return model.Invalidf("--notify-on %.40q: want any of started, ended, failed, at-risk and violation", name)
		}
	}
	if topics != nil && len(in.Notify) == 0 {
		return model.Invalidf("--notify-on needs --notify, to say whom to tell")
	}
	for _, target := range in.Notify {
		if !strings.Contains(target, "://") {
			if target = model.MailTo + strings.TrimPrefix(target, model.MailTo); smtp.Server == "" {
				return model.Invalidf("--notify %.80q: this broker sends no mail; add smtp to its config.yaml, or give a webhook's URL", target)
			}
		} else if _, err := config.ParseWebhook(target); err != nil {
			return model.Invalidf("--notify %s: %v", remote.Redact(target), err)
		}
		spec.Notify = append(spec.Notify, model.Subscription{Target: target, Topics: topics})
	}
	if len(spec.Notify) > maxTargets {
		return model.Invalidf("--notify: want at most %d addresses and webhooks", maxTargets)
	}
	return nil
}

// Address completes the e-mail addresses of a spec, and checks them. One that is empty is the user's name, as
// it is to a scheduler.
func Address(spec *model.Spec, user string, smtp config.SMTP) error {
	for i, s := range spec.Notify {
		address, isMail := strings.CutPrefix(s.Target, model.MailTo)
		if !isMail {
			continue
		}
		if address == "" {
			address = user
		}
		if !strings.Contains(address, "@") && len(smtp.Domains) > 0 {
			address += "@" + smtp.Domains[0]
		}
		target, err := config.ParseMailbox(address)
		if err != nil {
			return model.Invalidf("mail can't go to %.80q: %v, in --mail-user or --notify", address, err)
		}
		domain := target[strings.LastIndex(target, "@")+1:]
		if len(smtp.Domains) > 0 && !slices.ContainsFunc(smtp.Domains, func(d string) bool { return strings.EqualFold(d, domain) }) {
			return model.Invalidf("mail can't go to %.80q: this broker sends it only to %s", address, strings.Join(smtp.Domains, ", "))
		}
		spec.Notify[i].Target = target
	}
	return nil
}
