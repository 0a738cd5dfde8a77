package intake

import (
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
)

func TestOnlyAPlainTimedWidthIsSplit(t *testing.T) {
	type flags = client.JobSpec
	for _, tt := range []struct {
		in    flags
		plain bool
	}{
		{flags{At: at(10), Cores: 8}, true},
		{flags{By: at(18), Tasks: 4, Cores: 8}, true},
		{flags{Cores: 8}, false},
		{flags{At: at(10)}, false},
		{flags{At: at(10), Cores: 8, Nodes: 2}, false},
		{flags{At: at(10), Cores: 8, GPUs: 1}, false},
		{flags{At: at(10), Cores: 8, Exclusive: true}, false},
		{flags{At: at(10), Cores: 8, Unattended: true}, false},
		{flags{At: at(10), Script: &client.Script{Name: "job.sbatch", Content: []byte("#!/bin/sh\n#SBATCH -n 8\ntrue\n")}}, false},
	} {
		in := tt.in
		in.TimeS, in.SubmitDir = 3600, "/"
		b, err := ReadBooking(in, config.Config{}, now)
		if err != nil || (b.Base.Split == model.SplitInGroup) != tt.plain {
			t.Errorf("%+v: got %+v, %v", tt.in, b, err)
		}
		in.Split = true
		if b, err = ReadBooking(in, config.Config{}, now); (err == nil) != tt.plain || tt.plain && b.Base.Split != model.SplitAnywhere {
			t.Errorf("%+v with --split: got %+v, %v", tt.in, b, err)
		}
	}
}
