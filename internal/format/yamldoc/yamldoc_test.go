package yamldoc

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
)

type settings struct {
	Name, Size string
	Fast       bool
	Ports      []int
	Every      time.Duration
}

func read(src string) (s settings, err error) {
	fields := Fields{
		Key("name", Text(&s.Name)),
		Key("size", Choice(&s.Size, []string{"small", "large"})),
		Key("fast", Bool(&s.Fast)),
		Key("ports", Each(2, func(key string, n *Node) error {
			s.Ports = append(s.Ports, 0)
			return Count(&s.Ports[len(s.Ports)-1], 99)(key, n)
		})),
		Section("retry", "{every: 1m}", Key("every", PositiveDuration(&s.Every))),
	}
	err = Decode("f.yaml", []byte(src), func(_ string, root *Node) error {
		return fields.DecodeTop(root, func(key string) string { return map[string]string{"old": "it is gone"}[key] })
	})
	return s, err
}

func TestFields(t *testing.T) {
	got, err := read("x-r: &r {every: 90s}\r\nname: 1.10\r\nsize: LARGE\r\nfast: on\r\nports: [1, 99]\r\nretry: {<<: *r}")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(settings{"1.10", "large", true, []int{1, 99}, 90 * time.Second}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestMistakes(t *testing.T) {
	for src, want := range map[string]string{
		"nane: a":                         `1: unknown key "nane"; did you mean "name"?`,
		"old: a":                          `1: unknown key "old"; it is gone`,
		"retry:\nevery: 1m":               `2: unknown key "every"; it belongs under "retry:"`,
		"retry: 1m":                       `1: retry: want keys with their values, such as {every: 1m}, not "1m"`,
		"size: smal":                      `1: size: "smal": did you mean "small"?`,
		"fast: [true]":                    `1: fast: want one value, not a list`,
		"ports: [1, 2, 3]":                `1: ports: want at most 2`,
		"ports:\n- 1\n- 100":              `3: ports: "100": want a whole number from 1 to 99`,
		"```yaml\nname: a\n```":           `1: this line is Markdown's`,
		"name:\u00a0a\nsize: small":       `1: this line has a no-break space`,
		"size: small\nname:\u00a0a":       `2: this line has a no-break space`,
		"name:\u00a0a":                    `1: this line has a no-break space`,
		"retry:\n\u00a0\u00a0every: 1m\n": `2: this line has a no-break space`,
	} {
		_, err := read(src)
		if _, ok := errors.AsType[*model.InvalidError](err); !ok || !strings.HasPrefix(err.Error(), "f.yaml:"+want) {
			t.Errorf("%q:\n got %v\nwant f.yaml:%s", src, err, want)
		}
	}
}
