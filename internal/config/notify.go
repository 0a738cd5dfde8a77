package config

import (
	"errors"
	"net"
	"net/mail"
	"net/url"

	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

// Subscriber is a subscription that the settings make, to the news of everybody's jobs.
type Subscriber struct {
	model.Subscription
	Users      []string // only theirs, unless it is empty
	SecretFile string   // that a webhook is signed with; empty for the broker's own secret
}

// SMTP is the server that takes the broker's mail. With no Server there is none.
type SMTP struct {
	Server, From       string
	User, PasswordFile string
	// Domains are the only ones that users may have mail sent to, unless it is empty. The first completes a bare name.
	Domains []string
}

func (c *Config) decodeSubscriber(key string, n *yamldoc.Node) error {
	const example = "{webhook: https://chat.example.org/hook, on: [failed, violation]}"
	var s Subscriber
	var targets int
	target := func(parse func(string) (string, error)) yamldoc.Decoder {
		return yamldoc.Parsed(&s.Target, func(text string) (string, error) { targets++; return parse(text) })
	}
	err := yamldoc.Fields{
		yamldoc.Key("webhook", target(ParseWebhook)),
		yamldoc.Key("email", target(ParseMailbox)),
		yamldoc.Key("command", target(func(command string) (string, error) { return model.Exec + command, nil })),
		yamldoc.Key("on", yamldoc.Each(len(model.Topics), func(key string, n *yamldoc.Node) error {
			s.Topics = append(s.Topics, "")
			return yamldoc.Choice(&s.Topics[len(s.Topics)-1], model.Topics)(key, n)
		})),
		yamldoc.Key("users", (*listValue)(&s.Users).decode),
		yamldoc.Key("secret_file", yamldoc.Text(&s.SecretFile)),
	}.Decoder(example)(key, n)
	if err == nil && targets != 1 {
		return yamldoc.ErrorAt(n.Line, "%s: want one of webhook, email and command in each item, as in %s", key, example)
	}
	c.Notify = append(c.Notify, s)
	return err
}

// ParseWebhook returns the target that a URL is.
func ParseWebhook(s string) (string, error) {
	if u, err := url.Parse(s); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return "", errors.New("want a URL that starts with https:// or http://")
	}
	return s, nil
}

// ParseMailbox returns the target that an e-mail address is.
func ParseMailbox(s string) (string, error) {
	a, err := mail.ParseAddress(s)
	if err != nil {
		return "", errors.New("want one e-mail address, such as ops@example.org")
	}
	return model.MailTo + a.Address, nil
}

func (s *SMTP) decode(key string, n *yamldoc.Node) error {
	const example = "{server: mail.example.org:587, from: berth@example.org}"
	err := yamldoc.Fields{
		yamldoc.Key("server", yamldoc.Parsed(&s.Server, func(text string) (string, error) {
			if _, _, err := net.SplitHostPort(text); err != nil {
				return "", errors.New("want a host and a port, such as mail.example.org:587")
			}
			return text, nil
		})),
		yamldoc.Key("from", yamldoc.Parsed(&s.From, func(text string) (string, error) {
			_, err := ParseMailbox(text)
			return text, err
		})),
		yamldoc.Key("user", yamldoc.Text(&s.User)),
		yamldoc.Key("password_file", yamldoc.Text(&s.PasswordFile)),
		yamldoc.Key("domains", (*listValue)(&s.Domains).decode),
	}.Decoder(example)(key, n)
	if err == nil && (s.Server == "" || s.From == "") {
		return yamldoc.ErrorAt(n.Line, "%s: want a server and a from, as in %s", key, example)
	}
	return err
}
