package config

import (
	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/format/yamldoc"
)

const maxRules = 1000

func allowSettings(r *allow.Rules) yamldoc.Field {
	return yamldoc.Section("allow", "{urls: [https://data.example.org/], paths: [/data/shared]}",
		yamldoc.Key("urls", rules(&r.URLs, allow.ParsePrefix)),
		yamldoc.Key("paths", rules(&r.Paths, allow.ParseFolder)),
		yamldoc.Key("lend_s3", yamldoc.Bool(&r.LendS3)))
}

func rules[T any](list *[]T, parse func(string) (T, error)) yamldoc.Decoder {
	return yamldoc.Each(maxRules, func(key string, n *yamldoc.Node) error {
		var rule T
		err := yamldoc.Parsed(&rule, parse)(key, n)
		*list = append(*list, rule)
		return err
	})
}
