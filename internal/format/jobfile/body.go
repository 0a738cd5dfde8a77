package jobfile

import (
	"regexp"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/model"
)

// vocabulary matches each scheduler's variables, and then its commands.
var vocabulary = map[model.Dialect]*regexp.Regexp{
	model.DialectSlurm:      regexp.MustCompile(`\b(SLURMD?_\w+)|\b(srun|sbatch|scontrol|scancel|squeue|sacct|sstat|sbcast|sinfo)\b`),
	model.DialectPBS:        regexp.MustCompile(`\b(PBS_\w+|NCPUS\b)|\b(qsub|qstat|qdel|qalter|qhold|qrls|pbsdsh|pbsnodes|pbs_tmrsh)\b`),
	model.DialectGridEngine: regexp.MustCompile(`\b(SGE_\w+|(?:JOB_ID|JOB_NAME|NSLOTS|NHOSTS|PE_HOSTFILE)\b)|\b(qsub|qstat|qdel|qalter|qhold|qrls|qrsh|qacct|qhost)\b`),
}

// leftovers tells where a script's body first uses each variable and command of its own scheduler.
func leftovers(f *batch.File, to string) []string {
	from, target := f.Spec.Script.Dialect, model.Dialect(strings.TrimPrefix(to, model.DialectSlurm.Kind()))
	notes, seen := batch.Notes{File: f.Name}, map[string]bool{}
	for _, l := range f.Body {
		if vocabulary[from] == nil || strings.HasPrefix(strings.TrimSpace(l.Text), "#") {
			continue
		}
		for _, m := range vocabulary[from].FindAllStringSubmatch(l.Text, -1) {
			fact, known := batch.Meaning(from, m[1])
			switch other := batch.Variable(target, fact); {
			case seen[m[0]]:
			case m[2] != "":
				notes.Noticef(l.Number, "%s is a command of %s: replace it", m[0], from.Title())
			case target == model.DialectHTCondor && m[0] == batch.Variable(from, batch.TaskID): // the submit file sets it
			case target == model.DialectHTCondor || !known || other == "":
				notes.Noticef(l.Number, "%s will not be set, and Berth knows no equivalent of it there", m[0])
			case fact == batch.HostFile:
				notes.Noticef(l.Number, "%s will not be set: use %s, whose lines have another form", m[0], other)
			default:
				notes.Noticef(l.Number, "%s will not be set: use %s", m[0], other)
			}
			seen[m[0]] = true
		}
	}
	return notes.Notices()
}
