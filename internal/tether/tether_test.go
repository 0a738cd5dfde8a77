package tether

import (
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/site/sitetest"
	"github.com/berth/berth/internal/site/slurm"
	"github.com/berth/berth/internal/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newHub returns a hub that listens on loopback.
func newHub(t *testing.T) *Hub {
	t.Helper()
	hub := &Hub{Dir: t.TempDir()}
	server := httptest.NewTLSServer(hub.Handler())
	t.Cleanup(server.Close)
	hub.Door = Door{URL: server.URL, Pin: Pin(server.Certificate())}
	return hub
}

func TestSuiteOnSlurm(t *testing.T) {
	t.Parallel()
	testbed.Require(t, "curl")
	workdir, disk, hub := t.TempDir(), t.TempDir(), newHub(t)
	cluster := testbed.NewCluster(t, testbed.Options{Nodes: 1, Hide: []string{workdir}})
	sitetest.Run(t, func(t *testing.T, b sitetest.Broker) site.Site {
		t.Helper()
		settings := config.Site{
			Name: "alpha", Kind: config.KindSlurm, Env: map[string]string{"SLURM_CONF": cluster.Conf},
			MaxIdle: b.MaxIdle, Poll: time.Second, NodeWorkdir: disk,
		}
		l := link.New(workdir, nil, b.Shared.Binaries)
		l.Now = b.Now
		t.Cleanup(l.Close)
		driver := slurm.New(settings, l)
		c, err := Open(t.Context(), Options{Site: settings, Shared: b.Shared, Hub: hub, Driver: driver, Now: b.Now, Login: l})
		must(t, err)
		return site.Site{Driver: driver, Courier: c}
	}, sitetest.Tethered)
}
