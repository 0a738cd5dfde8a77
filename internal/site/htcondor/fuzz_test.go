package htcondor

import (
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site/sitetest"
)

func FuzzJobs(f *testing.F) {
	f.Add(`[{"ClusterId": 1, "ProcId": 0, "JobStatus": 5, "Owner": "me", "HoldReasonCode": 13, "BerthTag": "` + model.NewTag(1, 2, 3) + `"}]`)
	f.Add("welcome\n" + `[{"ClusterId": 2, "JobStatus": 2, "RequestCpus": "\/Expr(x)\/", "QDate": -1, "EnteredCurrentStatus": 960, "MaxRuntime": 1e300}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if jobs, err := readAds[jobAd](text); err == nil {
			sitetest.CheckSnapshot(t, readJobs(jobs, "me", time.Unix(1000, 0)))
		}
	})
}

func FuzzSlots(f *testing.F) {
	f.Add(`[{"Machine": "a", "State": "Unclaimed", "Cpus": 2, "TotalSlotCpus": 4, "TotalSlotMemory": 1e30, "TotalSlotGPUs": 1}, {"Machine": 7}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if slots, err := readAds[slotAd](text); err == nil {
			sitetest.CheckDescription(t, model.Description{Partitions: []model.Partition{{Shapes: shapes(slots)}}, Load: load(slots)})
		}
	})
}
