package pilot

import (
	"fmt"
	"time"

	"github.com/berth/berth/internal/model"
)

func left(cause model.Cause, detail string) model.Record {
	return model.Record{Kind: model.RecordLeft, Cause: cause, Detail: detail}
}

func (p *pilot) record(records ...model.Record) error {
	if err := p.journal.Append(time.Now(), records...); err != nil {
		return fmt.Errorf("write the journal: %w", err)
	}
	return nil
}

// insist writes results, and keeps trying for as long as it may idle: a disk that the job
// filled may be freed.
func (p *pilot) insist(records ...model.Record) error {
	err := p.record(records...)
	for deadline := time.Now().Add(p.bid.MaxIdle); err != nil && time.Now().Before(deadline); err = p.record() {
		time.Sleep(time.Second)
	}
	return err
}

func (p *pilot) startHeartbeat() (stop func()) {
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(model.HeartbeatInterval)
		defer ticker.Stop()
		for count := 1; ; count++ {
			select {
			case <-done:
				return
			case now := <-ticker.C:
				_ = p.box.Beat(count) // a beat that is missed only makes the broker look closer
				if count%int(time.Hour/model.HeartbeatInterval) == 0 {
					p.box.Freshen(now)
				}
			}
		}
	}()
	return func() { close(done) }
}
