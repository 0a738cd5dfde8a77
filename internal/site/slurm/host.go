package slurm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/hostlist"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/pack"
	"github.com/berth/berth/internal/platform"
	"github.com/berth/berth/internal/wire"
)

// Inventory implements [pilot.Host]. If the controller does not answer, memory is not counted, and
// every node is taken to have as many GPUs as this one.
func (a Allocation) Inventory(ctx context.Context) []pack.Node {
	names, cores := a.Nodes()
	nodes := make([]pack.Node, len(names))
	for i, name := range names {
		nodes[i] = pack.Node{Name: name, Cores: cores[i], GPUs: integer(os.Getenv("SLURM_GPUS_ON_NODE"))}
	}
	if text, err := scontrol(ctx, "--details", "show", "job", a.ID()); err == nil {
		readHoldings(text, nodes)
	}
	return nodes
}

var (
	holding   = regexp.MustCompile(`(?m)^ +Nodes=(\S+) CPU_IDs=\S* Mem=(\d+) GRES=(\S*)`)
	bareCount = regexp.MustCompile(`\(CNT:(\d+)\)`) // of a resource that has no device files
)

// readHoldings fills in the nodes' memory and GPUs from "scontrol --details show job".
func readHoldings(text string, nodes []pack.Node) {
	byName := map[string]*pack.Node{}
	for i := range nodes {
		byName[nodes[i].Name] = &nodes[i]
	}
	for _, m := range holding.FindAllStringSubmatch(text, -1) {
		names, _ := hostlist.Expand(m[1])
		gpus := readGPUs(bareCount.ReplaceAllString(m[3], ":$1"))
		for _, name := range names {
			n := byName[name]
			if n == nil {
				continue
			}
			if megabytes := integer(m[2]); megabytes > 1 {
				n.Memory = int64(megabytes) * model.MiB
			}
			n.GPUs = 0
			for kind, count := range gpus {
				if n.GPUs += count; len(gpus) == 1 {
					n.GPUType = kind
				}
			}
		}
	}
}

// layoutVariables describe the holder's request, or the step that carries a guest's pilot. srun and
// mpirun would take them for the guest's.
var layoutVariables = []string{
	"SLURM_NTASKS", "SLURM_NPROCS=", "SLURM_NNODES=", "SLURM_TASKS_PER_NODE=", "SLURM_CPUS_PER_", "SLURM_TRES_PER_",
	"SLURM_GPUS", "SLURM_JOB_GPUS=", "SLURM_MEM_PER_GPU=", "SLURM_DISTRIBUTION=", "SLURM_CPU_BIND", "SLURM_STEP", "SLURM_SRUN_",
	"SLURM_LAUNCH_NODE_", "SLURM_PTY_", "SLURM_OVERLAP=", "SLURM_WHOLE=", "SLURM_MPI_TYPE=", "SLURM_EXPORT_ENV=", "SLURM_UMASK=",
	"SRUN_", "PMI_", "PMIX_",
}

// Launch implements [pilot.Host]. The step that reaches another node overlaps all others, so that it
// takes nothing from the guests' own steps.
func (Allocation) Launch(g *wire.Guest, node string, argv []string) ([]string, platform.Env) {
	env := platform.Env(os.Environ())
	if g.Env != nil {
		ours := slices.Concat(manners.Inherited, visibleGPUs, []string{"BERTH_TASK_ID="})
		others := env.Without(ours...)
		env = platform.Env(g.Env).Without(ours...).With(slices.DeleteFunc(env, func(e string) bool { return slices.Contains(others, e) })...)
	}
	if env = env.Without(layoutVariables...); node == os.Getenv("SLURMD_NODENAME") {
		return argv, env
	}
	return append([]string{
		"srun", "--overlap", "--whole", "--nodes=1", "--ntasks=1", "--nodelist=" + node, "--mem=0", "--cpu-bind=none",
		"--mpi=none", "--export=ALL", "--input=none", "--job-name=berth-" + g.Bid.String(),
	}, argv...), env
}

// Confine implements [pilot.Host]. Steps run side by side only if each takes no more than its own
// cores, memory and GPUs.
func (a Allocation) Confine(env platform.Env, box mailbox.Box, s *wire.Share, g *wire.Grant) (platform.Env, error) {
	first := s.Nodes[0]
	env = ownGPUs(env.Without(layoutVariables...), first.GPUs).With(layout(s)...)
	env = env.Without("SLURM_MEM_PER_").With(stepMemory(s.Request.Memory, first, env), "SLURM_EXACT=1")
	if g != nil {
		env = env.With("SLURM_JOB_NAME="+g.Name, "SLURM_SUBMIT_DIR="+g.Command.Dir)
	}
	if !a.filledBy(s.Nodes) {
		var err error
		if env, err = a.steer(env, box, s.Nodes); err != nil {
			return nil, err
		}
	}
	if len(first.GPUs) == 0 {
		return env.With("SLURM_GRES=none"), nil
	}
	// Slurm does not know which GPUs are whose, so steps get them all, and are shown their own.
	prolog := box.Path(mailbox.TaskProlog)
	return env.With("SLURM_OVERLAP=1", "SLURM_TASK_PROLOG="+prolog), os.WriteFile(prolog, gpuProlog(s.Nodes), 0o700)
}

func (a Allocation) filledBy(share pack.Share) bool {
	_, cores := a.Nodes()
	spare := 0
	for _, n := range cores {
		spare += n
	}
	for _, p := range share {
		spare -= p.Cores
	}
	return spare == 0
}

// layout returns the variables that Slurm would set for a job that had only the share.
func layout(s *wire.Share) []string {
	var names, tasksOn, coresOn []string
	tasks := 0
	for _, p := range s.Nodes {
		names, tasksOn, coresOn = append(names, p.Node), append(tasksOn, strconv.Itoa(p.Tasks)), append(coresOn, strconv.Itoa(p.Cores))
		tasks += p.Tasks
	}
	nodes := strings.Join(names, ",")
	env := []string{
		"SLURM_JOB_NODELIST=" + nodes, "SLURM_NODELIST=" + nodes, "SLURM_NODEID=0",
		"SLURM_TASKS_PER_NODE=" + strings.Join(tasksOn, ","), "SLURM_JOB_CPUS_PER_NODE=" + strings.Join(coresOn, ","),
	}
	count := func(n int, names ...string) {
		for _, name := range names {
			if n > 0 {
				env = append(env, name+"="+strconv.Itoa(n))
			}
		}
	}
	count(len(names), "SLURM_JOB_NUM_NODES", "SLURM_NNODES")
	count(tasks, "SLURM_NTASKS", "SLURM_NPROCS")
	count(s.Request.TasksPerNode, "SLURM_NTASKS_PER_NODE")
	count(s.Request.CoresPerTask, "SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK")
	count(s.Nodes[0].Cores, "SLURM_CPUS_ON_NODE")
	count(len(s.Nodes[0].GPUs), "SLURM_GPUS_ON_NODE")
	return env
}

// stepMemory returns the variable that keeps a guest's steps from taking all of the holder's memory.
// A step that asks for 0 may use it all, and takes none from the others.
func stepMemory(m model.Memory, first pack.Portion, env platform.Env) string {
	switch perCore := env.Get("SLURM_MEM_PER_CPU"); {
	case m.Per == model.PerCore:
		return fmt.Sprint("SLURM_MEM_PER_CPU=", model.CeilDiv(m.Bytes, model.MiB))
	case m.Per == "" && perCore != "":
		return "SLURM_MEM_PER_CPU=" + perCore
	}
	return fmt.Sprint("SLURM_MEM_PER_NODE=", model.CeilDiv(cmp.Or(first.Memory, m.Bytes), model.MiB))
}

// visibleGPUs are the variables that tell a program which GPUs are its own.
var visibleGPUs = []string{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"}

// ownGPUs narrows the GPUs that env shows, which are all that the slot has on this node, to a guest's.
func ownGPUs(env platform.Env, gpus []int) platform.Env {
	for i, name := range visibleGPUs {
		all := strings.FieldsFunc(env.Get(name), func(r rune) bool { return r == ',' })
		if len(all) == 0 && (i > 0 || len(gpus) == 0) {
			continue
		}
		var own []string
		for _, gpu := range gpus {
			if gpu < len(all) {
				own = append(own, all[gpu])
			} else {
				own = append(own, strconv.Itoa(gpu))
			}
		}
		env = env.With(name + "=" + strings.Join(own, ","))
	}
	return env
}

// gpuProlog returns a task prolog that does for a guest's steps what ownGPUs does for its command.
func gpuProlog(share pack.Share) []byte {
	script := []byte("#!/bin/bash\ncase $SLURMD_NODENAME in\n")
	for _, p := range share {
		script = fmt.Appendf(script, "%s) own=(%s) ;;\n", platform.Quote(p.Node), strings.Trim(fmt.Sprint(p.GPUs), "[]"))
	}
	return fmt.Appendf(script, `esac
IFS=,
for name in %s; do
	all=(${!name}) list=()
	for gpu in "${own[@]}"; do list+=(${all[gpu]}); done
	[ -z "$all" ] || echo "export $name=${list[*]}"
done
`, strings.Join(visibleGPUs, " "))
}
