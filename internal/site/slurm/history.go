package slurm

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/berth/berth/internal/format/joblog"
	"github.com/berth/berth/internal/site"
)

const historyTimeout = 2 * time.Minute

// historyDays are the spans that sacct is asked for in turn, so that a busy site is spared the long ones.
var historyDays = []int{1, 7, 30, 90}

// History implements [site.Historian]. Where jobs are private, sacct shows the user's own.
func (d *Driver) History(ctx context.Context, jobs int) (log string, err error) {
	for i, days := range historyDays {
		if i > 0 && strings.Count(log, "\n")*days/historyDays[i-1] > jobs {
			break
		}
		longer, err := d.Query(ctx, historyTimeout, "sacct", "--allusers", "--allocations", "--parsable2",
			fmt.Sprintf("--starttime=now-%ddays", days), "--format="+joblog.SacctColumns)
		switch {
		case err == nil:
			log = longer
		case i > 0 && ctx.Err() == nil: // sites limit the span of a query, and the size of its answer
			return log, nil
		case strings.Contains(err.Error(), "accounting storage is disabled"):
			return "", site.ErrNoAccounting
		default:
			return "", err
		}
	}
	return log, nil
}
