package host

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

func opener(kind, workdir string, ssh *link.SSH) sitetest.Open {
	return func(t *testing.T, b sitetest.Broker) site.Site {
		t.Helper()
		settings := config.Site{Name: "desk", Kind: kind, Cores: 2, MaxIdle: b.MaxIdle}
		l := link.New(workdir, ssh, b.Shared.Binaries)
		l.Now = b.Now
		t.Cleanup(l.Close)
		return site.Site{Driver: New(settings, l, b.Shared.Binaries.Self), Courier: courier.New(t.Context(), settings, l, b.Shared)}
	}
}

func TestSuite(t *testing.T) {
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		open := opener(config.KindLocal, t.TempDir(), nil)
		sitetest.Run(t, open)
		sitetest.RunOnSigner(t, open)
	})
	t.Run("host", func(t *testing.T) {
		t.Parallel()
		login := testbed.NewLogin(t, testbed.LoginOptions{})
		open := opener(config.KindHost, "~/.berth", &link.SSH{Target: login.Host, Options: []string{"-F", login.SSHConfig}, Control: login.Home + "/control"})
		sitetest.Run(t, open)
		sitetest.RunOnSigner(t, open)
	})
}
