package slurm

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/compose"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/format/vgdl"
	"github.com/berth/berth/internal/match"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

func TestComposedPartsRunTogetherOnTheirOwnNodes(t *testing.T) {
	t.Parallel()
	d, cluster := driverHere(t, testbed.Options{Name: "a", Nodes: 3})
	desc, err := d.Describe(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	settings, err := config.Parse("config.yaml", []byte(`sites: [{name: a, kind: slurm, attributes: {nodes: an2, Software: wrf}}]`))
	if err != nil {
		t.Fatal(err)
	}
	doc, err := vgdl.Read("a.vgdl", []byte(`x = TightBagOf (all) [1] <2030-01-07 06:00, 10m> { all =
		an3 = ClusterOf (n) [16] { n = [Processor == "AVX 512" && OS == "linux"] } Close
		an2 = ClusterOf (n) [16] { n = [Software == "wrf"] } HighBW
		an1 = ClusterOf (n) [16] { n = [Memory >= 60G] } }`), time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	site := settings.Sites[0].Model()
	all, err := compose.Compose(compose.Request{Document: doc, Sites: []compose.Site{{Site: site, Description: &desc}}})
	if err != nil {
		t.Fatal(err)
	}

	dir := t.TempDir()
	if err := os.WriteFile(dir+"/pilot.sh", []byte("#!/bin/sh\nexec sleep 600\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, part := range all[0].Slots[0].Parts {
		bid := &model.Bid{Place: model.Place{Folder: dir, Dir: dir}, Target: match.Queues(nil, part, &site, &desc)[0].Target}
		if _, err := d.Submit(t.Context(), bid, part); err != nil {
			t.Fatal(err)
		}
	}
	var running string
	testbed.Eventually(t, "all three parts to run", func() bool {
		running = strings.TrimSpace(cluster.Run(t, "squeue", "--noheader", "--states=running", "--sort=j", "--format=%j on %N"))
		return strings.Count(running, "\n") == 2
	})
	if want := "an1 on an1\nan2 on an2\nan3 on an3"; running != want {
		t.Errorf("got\n%s\nwant\n%s", running, want)
	}
}
