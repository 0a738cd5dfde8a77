package slurm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/berth/berth/internal/format/hostlist"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/platform"
)

// steer returns the environment in which a guest's steps keep to the nodes of its share. Of all variables, only
// a host file does that. Slurm 24.11 refuses one beside --nodes, which mpirun may give, so such a step goes
// through a script that excludes the other nodes instead.
func (a Allocation) steer(env platform.Env, box mailbox.Box, share pack.Share) (platform.Env, error) {
	hostfile := box.Path(mailbox.TaskHosts)
	env = env.With("SLURM_HOSTFILE="+hostfile, "SLURM_DISTRIBUTION=arbitrary")
	err := os.WriteFile(hostfile, taskHosts(share), 0o600)
	srun, missing := exec.LookPath("srun")
	if missing != nil {
		return env, err
	}
	all, _ := a.Nodes()
	others := slices.DeleteFunc(all, func(name string) bool {
		return slices.ContainsFunc(share, func(p pack.Portion) bool { return p.Node == name })
	})
	err = errors.Join(err, os.WriteFile(box.Path("srun"), srunScript(srun, hostfile, others), 0o700))
	return env.With("PATH=" + string(box) + ":" + env.Get("PATH")), err
}

// srunScript returns the script that stands before srun. It may take an argument of the step's program for
// --nodes, and the step then keeps to the share all the same.
func srunScript(srun, hostfile string, others []string) []byte {
	exclude := ""
	if len(others) > 0 {
		exclude = platform.Quote("--exclude=" + hostlist.Compress(others))
	}
	return fmt.Appendf(nil, `#!/bin/bash
[ "$SLURM_HOSTFILE" != %[2]s ] || for word; do
	if [[ $word =~ ^(-[a-zA-Z]*N|--nodes(=|$)) ]]; then
		unset SLURM_HOSTFILE SLURM_DISTRIBUTION
		exec %[1]s %[3]s "$@"
	fi
done
exec %[1]s "$@"
`, platform.Quote(srun), platform.Quote(hostfile), exclude)
}

// taskHosts returns a line for each task. srun takes as many as it needs from the top, so the nodes
// take turns: a step of one task a node, such as mpirun's, must reach them all.
func taskHosts(share pack.Share) (hosts []byte) {
	for round, more := 0, true; more; round++ {
		more = false
		for _, p := range share {
			if p.Tasks > round {
				hosts, more = append(hosts, p.Node+"\n"...), true
			}
		}
	}
	return hosts
}
