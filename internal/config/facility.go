package config

import (
	"errors"
	"net/url"
	"strconv"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

// The settings in this file say who may use a shared broker, and how much.

// OIDC is the provider of OpenID Connect that users may sign in with. With no Issuer there is none.
type OIDC struct {
	Issuer, ClientID       string
	UserClaim, GroupsClaim string
	// Users and Operators are groups. With no Users, all whom the provider knows are users.
	Users, Operators []string
	Session          time.Duration // how long a sign-in lasts
}

// Limits bound each caller on the network. Sizes are in bytes.
type Limits struct {
	Rate, Concurrent int // requests in a second, and under way at once
	Upload, Storage  int64
}

var (
	defaultLimits = Limits{Rate: 2000, Concurrent: 1000, Upload: model.GiB, Storage: 10 * model.GiB}
	defaultOIDC   = OIDC{UserClaim: "sub", GroupsClaim: "groups", Session: model.Day}
)

func (l *Limits) field() yamldoc.Field {
	return yamldoc.Section("limits", "{rate: 2000, concurrent: 1000, upload: 1G, storage: 10G}",
		yamldoc.Key("rate", yamldoc.Count(&l.Rate, maxCount)),
		yamldoc.Key("concurrent", yamldoc.Count(&l.Concurrent, maxCount)),
		yamldoc.Key("upload", yamldoc.Parsed(&l.Upload, positiveSize)),
		yamldoc.Key("storage", yamldoc.Parsed(&l.Storage, positiveSize)))
}

func positiveSize(s string) (int64, error) {
	size, err := model.ParseSize(s)
	if err == nil && size == 0 {
		err = errors.New("want a size above zero, such as 500M or 4G")
	}
	return size, err
}

func (o *OIDC) decode(key string, n *yamldoc.Node) error {
	const example = "{issuer: https://id.example.org, client_id: berth, user_claim: preferred_username}"
	err := yamldoc.Fields{
		yamldoc.Key("issuer", yamldoc.Parsed(&o.Issuer, secureURL)),
		yamldoc.Key("client_id", yamldoc.Text(&o.ClientID)),
		yamldoc.Key("user_claim", yamldoc.Text(&o.UserClaim)),
		yamldoc.Key("groups_claim", yamldoc.Text(&o.GroupsClaim)),
		yamldoc.Key("users", (*listValue)(&o.Users).decode),
		yamldoc.Key("operators", (*listValue)(&o.Operators).decode),
		yamldoc.Key("session", yamldoc.PositiveDuration(&o.Session)),
	}.Decoder(example)(key, n)
	if err == nil && (o.Issuer == "" || o.ClientID == "") {
		return yamldoc.ErrorAt(n.Line, "%s: want an issuer and a client_id, as in %s", key, example)
	}
	return err
}

// secureURL checks the URL of a server that is told secrets, or is believed.
func secureURL(s string) (string, error) {
	u, err := url.Parse(s)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !client.Loopback(u.Hostname())) {
		return "", errors.New("want a URL that starts with https://, and has no password")
	}
	return s, nil
}

func quotaSettings(q *model.Quotas) yamldoc.Field {
	return yamldoc.Section("quotas", `{users: {"*": {cores: 64}}, projects: {climate: {spend: 500, members: [ann]}}}`,
		yamldoc.Key("users", decodeQuotas(&q.Users, false)),
		yamldoc.Key("projects", decodeQuotas(&q.Projects, true)))
}

func decodeQuotas(quotas *map[string]model.Quota, projects bool) yamldoc.Decoder {
	const example = "{cores: 64, jobs: 100, spend: 500}"
	return func(key string, n *yamldoc.Node) error {
		if n.Shape != yamldoc.Mapping {
			return yamldoc.ErrorAt(n.Line, "%s: want names with their quotas, such as {NAME: %s}", key, example)
		}
		*quotas = map[string]model.Quota{}
		for _, m := range n.Members {
			var q model.Quota
			own := yamldoc.Key("share", yamldoc.Parsed(&q.Share, parseShare))
			if projects {
				own = yamldoc.Key("members", (*listValue)(&q.Members).decode)
			}
			fields := yamldoc.Fields{
				yamldoc.Key("cores", yamldoc.Count(&q.Cores, maxCount)),
				yamldoc.Key("jobs", yamldoc.Count(&q.Jobs, maxCount)),
				yamldoc.Key("spend", allowanceValue{&q.Spend}.decode),
				own,
			}
			if err := fields.Decoder(example)(m.Key, m.Value); err != nil {
				return err
			}
			if projects && len(q.Members) == 0 {
				return yamldoc.ErrorAt(m.Line, `%s: nobody could use this project; give it members, such as [ann] or ["*"]`, m.Key)
			}
			(*quotas)[m.Key] = q
		}
		return nil
	}
}

func parseShare(s string) (float64, error) {
	if share, err := strconv.ParseFloat(s, 64); err == nil && share >= 0.001 && share <= 1000 {
		return share, nil
	}
	return 0, errors.New("want a number from 0.001 to 1000, such as 2 for twice the usual share")
}
