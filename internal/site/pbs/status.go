package pbs

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/berth/berth/internal/site/command"
)

// status is what qstat and pbsnodes print with "-F json". Each call fills one of the maps.
type status struct {
	Timestamp value            `json:"timestamp"`
	Version   value            `json:"pbs_version"`
	Jobs      map[string]job   `json:"Jobs"`
	Queues    map[string]queue `json:"Queue"`
	Nodes     map[string]vnode `json:"nodes"`
	Servers   map[string]struct {
		DefaultQueue value  `json:"default_queue"`
		Reserves     value  `json:"resv_enable"`
		Max          values `json:"resources_max"`
	} `json:"Server"`
}

// value is an attribute as text. PBS prints any that looks like a number as one.
type value string

type values map[string]value

// UnmarshalJSON implements [json.Unmarshaler].
func (v *value) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(v))
	}
	*v = value(data)
	return nil
}

func (v value) is(text string) bool { return strings.EqualFold(string(v), text) }

func (v value) count() int { return command.Count(string(v)) }

func (v value) duration() time.Duration { return command.Limit(string(v)) }

// bytes reads a size such as 512mb. A word has eight bytes.
func (v value) bytes() int64 {
	text := strings.ToLower(string(v))
	digits, unit := strings.TrimRight(text, "kmgtpbw"), 1.0
	if strings.HasSuffix(text, "w") {
		unit = 8
	}
	if suffix := text[len(digits):]; suffix != "" {
		unit *= math.Pow(1024, float64(strings.IndexByte("kmgtp", suffix[0])+1))
	}
	return command.Bytes(digits, unit)
}

// time reads a time that a query printed, and so in UTC. Anything else is zero.
func (v value) time() time.Time {
	if seconds := v.count(); seconds > 0 {
		return time.Unix(int64(seconds), 0)
	}
	t, _ := time.Parse(time.ANSIC, string(v))
	return t
}

func (d *Driver) status(ctx context.Context, argv ...string) (status, error) {
	text, err := d.Query(ctx, command.Timeout, append(argv, "-F", "json")...)
	if err != nil {
		return status{}, err
	}
	s, err := readStatus(text)
	if err != nil {
		return s, fmt.Errorf("read what %s printed: %w", argv[0], err)
	}
	return s, nil
}

var (
	opening   = regexp.MustCompile(`\{\s*"timestamp"`)
	attribute = regexp.MustCompile(`(?s)^(\s*"[^"]*":\s*)(.*?)(,?)\s*$`)
	structure = regexp.MustCompile(`^\s*("[^"]*":|[}\]],?\s*$)`)
)

// readStatus reads the document past any banner. Some releases of qstat print nothing if there are no jobs.
func readStatus(text string) (s status, err error) {
	if strings.TrimSpace(text) == "" {
		return s, nil
	}
	start := opening.FindStringIndex(text)
	if start == nil {
		return s, fmt.Errorf("want JSON, which Torque and PBS before release 18 lack, not %.100q", text)
	}
	text = text[start[0]:]
	if json.NewDecoder(strings.NewReader(text)).Decode(&s) == nil {
		return s, nil
	}
	s = status{}
	return s, json.NewDecoder(strings.NewReader(mend(text))).Decode(&s)
}

// mend quotes anew each value that is not valid JSON. PBS prints users' variables and comments much as they
// came: 005, \', bare quotes and line breaks. It does start each attribute on a line of its own.
func mend(text string) string {
	var mended strings.Builder
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		m := attribute.FindStringSubmatch(line)
		if m == nil || m[2] == "{" || m[2] == "[" || json.Valid([]byte(m[2])) {
			mended.WriteString(line + "\n")
			continue
		}
		if rest, quoted := strings.CutPrefix(m[2], `"`); quoted {
			first := i
			for i+1 < len(lines) && (!strings.HasSuffix(rest, `"`) || !structure.MatchString(lines[i+1])) {
				i++
				rest = strings.TrimSuffix(strings.TrimSpace(lines[i]), ",")
			}
			m = attribute.FindStringSubmatch(strings.Join(lines[first:i+1], "\n"))
		}
		quoted, _ := json.Marshal(strings.TrimSuffix(strings.TrimPrefix(m[2], `"`), `"`)) //nolint:errchkjson // a string always can be
		mended.WriteString(m[1] + string(quoted) + m[3] + "\n")
	}
	return mended.String()
}
