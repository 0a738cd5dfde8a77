package daemon

import (
	"time"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/stage"
)

const (
	// lookEvery is the pause between two looks for the paths that jobs wait for.
	lookEvery = 250 * time.Millisecond
	// settleFor is how long a path must stay as it is to count as written.
	settleFor = time.Second
)

// sighting is a path as it has been since some time.
type sighting struct {
	stage.Extent
	since time.Time
}

// lookout looks for the paths that jobs wait for.
type lookout struct {
	looking bool
	seen    map[string]sighting
}

// look begins a look, unless one is under way or no job waits. It stays off the loop, since a
// filesystem may hang.
func (l *lookout) look(t *term) {
	if l.looking {
		return
	}
	awaited, before := t.Awaited(), l.seen
	if l.looking, l.seen = len(awaited) > 0, nil; !l.looking {
		return
	}
	time.AfterFunc(lookEvery, func() {
		seen := map[string]sighting{}
		for _, path := range awaited {
			if _, done := seen[path]; !done {
				if seen[path] = (sighting{stage.Measure(path), time.Now()}); seen[path].Extent == before[path].Extent && seen[path].Files > 0 {
					seen[path] = before[path]
				}
			}
		}
		at := time.Now()
		t.post(func(now time.Time) {
			l.looking, l.seen = false, seen
			for job, path := range awaited {
				if s := seen[path]; s.Files > 0 && s == before[path] && at.Sub(s.since) >= settleFor {
					t.Step(now, broker.InputSeen{Job: job})
				}
			}
		})
	})
}
