package htcondor

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/berth/berth/internal/site/command"
)

var listStart = regexp.MustCompile(`(?m)^\[\s*([{\]]|\z)`)

// ads runs a query for some attributes. It also returns when that ended, by the site's clock.
func ads[Ad jobAd | slotAd](ctx context.Context, d *Driver, attributes string, argv ...string) ([]Ad, time.Time, error) {
	out, err := d.Run(ctx, command.Timeout, append(argv, "-json", "-attributes", attributes))
	if err != nil {
		return nil, out.At, err
	}
	list, err := readAds[Ad](out.Stdout)
	if err != nil {
		err = fmt.Errorf("%s printed a list that can't be read: %w", argv[0], err)
	}
	return list, out.At, err
}

// readAds finds the list among what a site's wrapper may print. For no ads, HTCondor prints nothing at all.
func readAds[Ad jobAd | slotAd](text string) (list []Ad, err error) {
	if at := listStart.FindStringIndex(text); at != nil {
		err = json.NewDecoder(strings.NewReader(text[at[0]:])).Decode(&list)
	}
	return list, err
}

// Users set their jobs' attributes, to expressions and to values of any type. Those read as zero, so that
// nobody's job can spoil a listing.
type (
	number int64
	text   string
)

func (n *number) UnmarshalJSON(data []byte) error {
	var f float64
	if json.Unmarshal(data, &f) == nil && f > 0 {
		*n = number(min(f, 1<<32))
	}
	return nil
}

func (t *text) UnmarshalJSON(data []byte) error {
	_ = json.Unmarshal(data, (*string)(t))
	return nil
}
