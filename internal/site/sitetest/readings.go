package sitetest

import (
	"testing"

	"github.com/berth/berth/internal/model"
)

// CheckSnapshot fails the test if a snapshot has what the broker takes for impossible, whatever the scheduler printed.
func CheckSnapshot(t *testing.T, s model.Snapshot) {
	t.Helper()
	for _, o := range s.Others {
		if o.Cores < 0 || o.Limit < 0 || o.Limit > model.MaxDuration || o.Waited < 0 || o.Ran < 0 {
			t.Errorf("a competitor is out of range: %+v", o)
		}
	}
	checkLoad(t, s.Load)
}

// CheckDescription is [CheckSnapshot] for a description.
func CheckDescription(t *testing.T, d model.Description) {
	t.Helper()
	for _, p := range d.Partitions {
		if p.MinNodes < 0 || p.MaxNodes < 0 || p.MaxTime < 0 || p.MaxTime > model.MaxDuration {
			t.Errorf("a partition's limits are out of range: %+v", p)
		}
		for _, shape := range p.Shapes {
			sound := shape.Count > 0 && shape.Cores >= 0 && shape.Memory >= 0
			for _, gpus := range shape.GPUs {
				sound = sound && gpus >= 0
			}
			if !sound {
				t.Errorf("a shape of %q is out of range: %+v", p.Name, shape)
			}
		}
	}
	checkLoad(t, d.Load)
}

func checkLoad(t *testing.T, load model.Load) {
	t.Helper()
	for name, l := range load {
		if l.FreeCores < 0 || l.Cores < 0 {
			t.Errorf("the load of %q is out of range: %+v", name, l)
		}
	}
}
