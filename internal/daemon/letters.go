package daemon

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os/user"
	"slices"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/intake"
	"github.com/berth/berth/internal/model"
)

// letters returns the notifications of the events of one commit.
func letters(events []model.Event, subscribers []config.Subscriber) (all []model.Letter) {
	var ended []model.SlotID // a slot ends once, however many parts it has
	for i := range events {
		e := &events[i]
		if len(subscribers)+len(e.Of.Spec.Notify) == 0 {
			continue
		}
		topic := topicOf(e)
		if e.Kind == model.EventEnded && e.Holds != 0 && topic != "" {
			if slices.Contains(ended, e.Holds) {
				continue
			}
			ended = append(ended, e.Holds)
		}
		if topic != "" {
			all = append(all, address(e, topic, e.Of.Spec.Notify, subscribers)...)
		}
	}
	return all
}

// topicOf returns what an event is news of, if anything. The jobs that the broker makes for itself have none,
// but for the parts of a slot that was booked as such.
func topicOf(e *model.Event) model.Topic {
	booked := e.Holds != 0 && e.In != nil && !e.In.Elastic && e.In.Tenant == 0
	switch own := !e.Of.Spec.Hidden(); {
	case e.Kind == model.EventAtRisk:
		return model.TopicAtRisk
	case e.Kind == model.EventViolation:
		return model.TopicViolation
	case e.Kind == model.EventStarted && own, e.Kind == model.EventAcquired && booked:
		return model.TopicStarted
	case e.Kind != model.EventEnded || !own && (!booked || !e.In.State.Final()):
		return ""
	case own && e.Of.State == model.JobSucceeded, booked && e.In.State == model.SlotReleased:
		return model.TopicEnded
	}
	return model.TopicFailed
}

// address returns a letter about an event for each target that wants its topic.
func address(e *model.Event, topic model.Topic, own []model.Subscription, subscribers []config.Subscriber) (letters []model.Letter) {
	var lanes []model.Lane
	for _, s := range subscribers {
		if s.Wants(topic) && (len(s.Users) == 0 || slices.Contains(s.Users, e.Owner)) {
			lanes = append(lanes, model.Lane{Target: s.Target})
		}
	}
	for _, s := range own {
		if s.Wants(topic) {
			lanes = append(lanes, model.Lane{Sender: e.Owner, Target: s.Target})
		}
	}
	if lanes == nil {
		return nil
	}
	n, subject := notification(e, topic)
	body, _ := json.Marshal(n) // plain values can't fail
	for i, lane := range lanes {
		if !slices.Contains(lanes[:i], lane) {
			letters = append(letters, model.Letter{Lane: lane, ID: n.ID, At: e.At, Subject: subject, Body: string(body)})
		}
	}
	return letters
}

func notification(e *model.Event, topic model.Topic) (n client.Notification, subject string) {
	n = client.Notification{ID: "msg_" + rand.Text(), Topic: string(topic), User: e.Owner, Subject: subjectOf(e), Site: stated(e.Site), Event: eventView(e, messages[e.Kind], nil)}
	j := e.Of
	if j == nil {
		return n, n.Message
	}
	name, state, reason := j.Spec.Name, string(j.State), j.Reason
	if e.Holds != 0 && e.In != nil {
		name, state, reason = e.In.Name, string(e.In.State), e.In.Reason
	}
	if n.Name, n.State, n.Site = stated(name), &state, cmp.Or(n.Site, stated(j.Site)); e.Kind == model.EventEnded {
		if n.Message = state; e.Holds == 0 {
			n.ExitCode = exitCode(j)
		}
		if reason != "" {
			n.Message += ": " + reason
		}
	}
	if name == "" {
		return n, *n.Subject + " " + n.Message
	}
	return n, fmt.Sprintf("%s (%s) %s", *n.Subject, name, n.Message)
}

// mailName returns the name that an owner's mail goes to, if no other is given.
func mailName(owner string) string {
	if owner == model.LocalUser {
		if account, err := user.Current(); err == nil {
			return account.Username
		}
	}
	return owner
}

// ownMailbox subscribes an owner by mail, if they have an address.
func ownMailbox(owner string, smtp config.SMTP) []model.Subscription {
	spec := model.Spec{Notify: []model.Subscription{{Target: model.MailTo}}}
	if smtp.Server == "" || intake.Address(&spec, mailName(owner), smtp) != nil {
		return nil
	}
	return spec.Notify
}

// WebhookSecret returns what an owner's webhooks are signed with.
func (d *Daemon) WebhookSecret(owner string) (client.WebhookSecret, error) {
	secret, err := d.post.Secret(owner)
	return client.WebhookSecret{Secret: secret}, err
}
