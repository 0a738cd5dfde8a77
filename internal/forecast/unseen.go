package forecast

// A job may need cores that are held by jobs that the site does not show, so that there is no plan to go
// by. Until the queue's own waits say better, its wait is taken to be anything from a minute to a day.
const (
	unseenTrust = 0.9
	unseenFades = 5 // waits, after which half of that trust is left
)

var unseenWindow = window{From: float32(logTime(minute)), To: float32(logTime(day))}

func (d *Distribution) allowForUnseen(j *job) {
	if m := j.machine; m.Hidden > 0 && j.Cores > m.Size-m.Hidden {
		d.plan, d.trust = unseenWindow, unseenTrust*unseenFades/float32(unseenFades+d.SeenInQueue)
	}
}
