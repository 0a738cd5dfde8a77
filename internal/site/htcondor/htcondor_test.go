package htcondor

import (
	"os"
	"testing"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/site/sitetest"
	"github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func TestSuite(t *testing.T) {
	t.Parallel()
	pool, workdir := testbed.NewCondor(t), t.TempDir()
	sitetest.Run(t, func(t *testing.T, b sitetest.Broker) site.Site {
		t.Helper()
		settings := config.Site{Name: "alpha", Kind: config.KindHTCondor, Env: pool.Env(), MaxIdle: b.MaxIdle}
		l := link.New(workdir, nil, b.Shared.Binaries)
		l.Now = b.Now
		t.Cleanup(l.Close)
		return site.Site{Driver: New(settings, l), Courier: courier.New(t.Context(), settings, l, b.Shared)}
	})
}
