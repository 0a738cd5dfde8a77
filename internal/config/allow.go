package config

import (
	"errors"

	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

const maxRules = 1000

// Uploads bounds what a shared broker keeps for each user, in bytes. Zero is the default.
type Uploads struct{ MaxSize, PerUser int64 }

// fileSettings are the keys about the files of users on the network.
func fileSettings(r *allow.Rules, u *Uploads) yamldoc.Fields {
	return yamldoc.Fields{
		yamldoc.Section("allow", "{urls: [https://data.example.org/], paths: [/data/shared]}",
			yamldoc.Key("urls", rules(&r.URLs, allow.ParsePrefix)),
			yamldoc.Key("paths", rules(&r.Paths, allow.ParseFolder)),
			yamldoc.Key("lend_s3", yamldoc.Bool(&r.LendS3))),
		yamldoc.Section("uploads", "{max_size: 1G, per_user: 10G}",
			yamldoc.Key("max_size", yamldoc.Parsed(&u.MaxSize, positiveSize)),
			yamldoc.Key("per_user", yamldoc.Parsed(&u.PerUser, positiveSize))),
	}
}

func rules[T any](list *[]T, parse func(string) (T, error)) yamldoc.Decoder {
	return yamldoc.Each(maxRules, func(key string, n *yamldoc.Node) error {
		var rule T
		err := yamldoc.Parsed(&rule, parse)(key, n)
		*list = append(*list, rule)
		return err
	})
}

func positiveSize(s string) (int64, error) {
	size, err := model.ParseSize(s)
	if err == nil && size == 0 {
		err = errors.New("want a size above zero, such as 500M or 4G")
	}
	return size, err
}
