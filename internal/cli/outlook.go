package cli

import (
	"fmt"
	"time"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// This file words forecasts.

const littleHistory = "little history"

// roughly writes a wait no finer than a forecast knows it. It rounds up, so that a bound stays one.
func roughly(d time.Duration) string {
	unit := time.Second
	switch {
	case d > model.Day:
		unit = time.Hour
	case d > 3*time.Hour:
		unit = 10 * time.Minute
	case d > 2*time.Minute:
		unit = time.Minute
	}
	return model.FormatDuration(model.CeilDiv(max(d, 0), unit) * unit)
}

// caveats returns what to add to a forecast that should be taken lightly.
func caveats(o *client.Outlook) (text string) {
	if o.LittleHistory {
		text += "; " + littleHistory
	}
	if o.Provisional {
		text += "; provisional"
	}
	return text
}

// outlookText says when a job or a bid will start, if that is known.
func outlookText(o *client.Outlook) string {
	if o == nil {
		return ""
	}
	return fmt.Sprintf("expected to start in %s (95%% bound %s%s)", roughly(time.Until(o.ExpectedStart)), roughly(time.Until(o.StartBound)), caveats(o))
}

func outlookFields(t *table, o *client.Outlook) {
	if o != nil {
		t.field("Expected start", fmt.Sprintf("%s (in %s)", clock(&o.ExpectedStart), roughly(time.Until(o.ExpectedStart))))
		t.field("95% bound", fmt.Sprintf("%s (in %s%s)", clock(&o.StartBound), roughly(time.Until(o.StartBound)), caveats(o)))
	}
}

// boundsHeld says how often a site's bounds have come true.
func boundsHeld(l client.Learning) string {
	if l.BoundsHeld == nil {
		return "none yet"
	}
	return fmt.Sprintf("%.0f%% of %d", 100**l.BoundsHeld, l.BoundsJudged)
}
