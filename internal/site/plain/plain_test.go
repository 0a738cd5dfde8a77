package plain

import (
	"testing"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

func TestOnlyASlurmScriptGetsSlurmsVariables(t *testing.T) {
	a := &Allocation{Job: "7", Hosts: []string{"desk"}, Cores: []int{6}}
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
