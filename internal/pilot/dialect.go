package pilot

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/mailbox"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/wire"
)

// standIns returns the variables that a script for another scheduler than Slurm leans on, and writes its list of
// hosts among files. Slurm's are the allocation's to give.
func standIns(g *wire.Grant, alloc Allocation, guest bool, files mailbox.Box) ([]string, error) {
	if g == nil || g.Layout == nil || g.Dialect == model.DialectSlurm {
		return nil, nil
	}
	facts := map[batch.Fact]string{batch.JobName: g.Name, batch.SubmitDir: g.Command.Dir}
	if g.Native && !guest { // the rest are real, and an MPI library may need them so
		return batch.Variables(g.Dialect, facts), nil
	}

	r := g.Layout
	names, cores := alloc.Nodes()
	each, left := max(r.CoresPerTask, 1), r.TotalTasks()
	var hosts strings.Builder
	for i, name := range names {
		tasks := min(left, cores[i]/each)
		if !r.Floats() { // a node may have more cores than were asked for
			tasks = min(tasks, model.CeilDiv(left, len(names)-i))
		}
		tasks = max(tasks, 1)
		if left -= tasks; g.Dialect == model.DialectGridEngine {
			fmt.Fprintf(&hosts, "%s %d berth@%[1]s UNDEFINED\n", name, tasks*each)
		} else {
			hosts.WriteString(strings.Repeat(name+"\n", tasks))
		}
		if i == 0 {
			facts[batch.NodeCores] = strconv.Itoa(tasks * each)
		}
	}
	facts[batch.JobID], facts[batch.HostFile] = alloc.ID(), files.Path(mailbox.ScriptHosts)
	facts[batch.NodeCount], facts[batch.TotalCores], facts[batch.Threads] = strconv.Itoa(len(names)), strconv.Itoa(r.TotalCores()), strconv.Itoa(each)
	if g.Dialect == model.DialectGridEngine && g.Array == nil {
		for _, fact := range []batch.Fact{batch.TaskID, batch.FirstTask, batch.LastTask, batch.TaskStep} {
			facts[fact] = "undefined"
		}
	}
	return batch.Variables(g.Dialect, facts), os.WriteFile(facts[batch.HostFile], []byte(hosts.String()), 0o600)
}

// taskVariables returns those by which a script's scheduler would tell a task which it is.
// If native is set, the task has an allocation of that scheduler to itself, and keeps its id.
func taskVariables(g *wire.Grant, id int, native bool) []string {
	facts, array := map[batch.Fact]string{batch.TaskID: strconv.Itoa(id)}, arrayJobID(g.Array.Job)
	switch g.Dialect {
	case model.DialectPBS:
		if facts[batch.ArrayID] = array + "[]"; !native {
			facts[batch.JobID] = fmt.Sprintf("%s[%d]", array, id)
		}
	case model.DialectGridEngine, model.DialectHTCondor:
		if !native {
			facts[batch.JobID] = array
		}
	case model.DialectSlurm:
	}
	return batch.Variables(g.Dialect, facts)
}
