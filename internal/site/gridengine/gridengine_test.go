package gridengine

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

func opener(workdir string, cell *testbed.Cell) sitetest.Open {
	return func(t *testing.T, b sitetest.Broker) site.Site {
		t.Helper()
		settings := config.Site{Name: "grid", Kind: config.KindGridEngine, Env: cell.Env(), MaxIdle: b.MaxIdle}
		l := link.New(workdir, nil, b.Shared.Binaries)
		l.Now = b.Now
		t.Cleanup(l.Close)
		return site.Site{Driver: New(settings, l), Courier: courier.New(t.Context(), settings, l, b.Shared)}
	}
}

func TestSuite(t *testing.T) {
	t.Parallel()
	testbed.Enclose(t, func() { sitetest.Run(t, opener(t.TempDir(), testbed.NewCell(t))) })
}
