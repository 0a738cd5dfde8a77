package lease

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/site/sitetest"
	"github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func TestSuite(t *testing.T) {
	cloud, records := testbed.NewCloud(t, testbed.CloudOptions{SharedPIDs: true}), t.TempDir()
	opened := map[string]bool{}
	sitetest.Run(t, func(t *testing.T, b sitetest.Broker) site.Site {
		t.Helper()
		settings := config.Site{
			Name: "cloud", Kind: config.KindLease, Cores: 2, MaxIdle: b.MaxIdle, Startup: time.Minute,
			Acquire: cloud.Acquire, Release: cloud.Release, Expire: cloud.Expire, SSHOptions: cloud.SSHOptions,
		}
		ctx, stop := context.WithCancel(context.Background())
		t.Cleanup(stop)
		s := Open(ctx, settings, Here{Records: records, Now: b.Now}, b.Shared)
		if trial := strings.Split(t.Name(), "/")[1]; !opened[trial] { // its first broker gives all its machines back
			opened[trial] = true
			t.Cleanup(func() {
				for _, lease := range cloud.Running() {
					if err := s.Driver.(site.Reserver).Unreserve(ctx, &model.Bid{Tag: lease}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		return s
	}, sitetest.Elastic)
}

func TestCommandsThatFailSayWhyAndAreStillReleased(t *testing.T) {
	for acquire, want := range map[string]string{
		"echo 'quota exceeded' >&2; exit 3": "acquire failed with exit code 3: quota exceeded",
		"true":                              "acquire printed nothing",
		"echo Your instance is ready":       "the last line that acquire printed is no destination",
	} {
		dir := t.TempDir()
		// The first try at releasing fails.
		settings := config.Site{Name: "cloud", Acquire: acquire, Release: `echo "$BERTH_LEASE" >>released; [ $(wc -l <released) = 2 ]`}
		s, bid := Open(t.Context(), settings, Here{Records: dir + "/leases", Dir: dir}, courier.Shared{}), &model.Bid{Tag: "berth-j1-b1-0"}
		if _, err := s.Stage(t.Context(), bid, &model.Spec{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", acquire, err, want)
		}
		for try := range 3 {
			if err := s.Driver.(site.Reserver).Unreserve(t.Context(), bid); (err != nil) != (try == 0) {
				t.Errorf("%s: try %d at releasing: %v", acquire, try, err)
			}
		}
		if released, _ := os.ReadFile(dir + "/released"); string(released) != strings.Repeat(bid.Tag+"\n", 2) {
			t.Errorf("%s: released %q", acquire, released)
		}
	}
}

func TestAMissingProgramIsTheReasonThatTheSiteIsUnavailable(t *testing.T) {
	s := Open(t.Context(), config.Site{Acquire: "no-such-cloud up", Release: "true"}, Here{}, courier.Shared{})
	if _, err := s.Describe(t.Context()); err == nil || !strings.Contains(err.Error(), "acquire: no-such-cloud is not a program") {
		t.Errorf("got %v", err)
	}
}
