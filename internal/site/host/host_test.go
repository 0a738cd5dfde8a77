package host

import (
	"os"
	"testing"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/courier"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/site/sitetest"
	"github.com/berth/berth/internal/testbed"
	"github.com/berth/berth/internal/wire"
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

func TestOnlyASlurmScriptGetsSlurmsVariables(t *testing.T) {
	a := &Allocation{ticket: "7", cores: 6}
	g := &wire.Grant{Command: wire.Command{Dir: "/work dir"}}
	if env := a.Env(nil, g); env != nil {
		t.Errorf("a command gets %q", env)
	}
	g.Layout = &model.Request{Tasks: 2, CoresPerTask: 3}
	env := platform.Env(a.Env(nil, g))
	for name, want := range map[string]string{
		"SLURM_JOB_ID": "7", "SLURM_SUBMIT_DIR": "/work dir", "SLURM_NTASKS": "2", "SLURM_CPUS_PER_TASK": "3", "SLURM_CPUS_ON_NODE": "6",
	} {
		if got := env.Get(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
}
