package sbatch

import "testing"

func TestCallsSrun(t *testing.T) {
	for body, want := range map[string]bool{
		"srun ./a":                                   true,
		"srun \\\n  ./a":                             true,
		"cd x && OMP=1 time /usr/bin/srun ./a":       true,
		"for i in 1 2; do\n  srun ./a &\ndone":       true,
		"if [ -f x ]; then\n  srun ./a\nfi":          true,
		"if [ -z $SLURM_X ]; then n=1; fi\nsrun a":   true,
		"[ -n \"$SLURM_JOB_ID\" ] || exit 1\nsrun a": true,
		"n=$((1<<k))\nsrun a":                        true,

		"# srun ./a":                 false,
		"./a # ; srun b":             false,
		"echo 'a; srun b'":           false,
		"echo \\\n srun":             false,
		"srun = 1":                   false,
		"srunner a":                  false,
		"cat >x <<-EOF\nsrun a\nEOF": false,

		"if command -v srun >/dev/null; then\n  srun a\nelse\n  a\nfi": false,
		"which srun || srun() { \"$@\"; }\nsrun a":                     false,
		"if [ -n \"$SLURM_JOB_ID\" ]; then\n  srun a\nfi":              false,
		"[[ -v SLURM_JOB_ID ]] && srun a":                              false,
		"if [ -z $SLURM_JOB_ID ]; then\n  exec a\nfi\nsrun a":          false,
	} {
		if got := mustRead(t, "#!/bin/sh\n"+body).Spec.Script.CallsSrun; got != want {
			t.Errorf("CallsSrun = %t for %q", got, body)
		}
	}
}

func TestRestartable(t *testing.T) {
	for source, want := range map[string]bool{
		"#SBATCH --requeue":                                true,
		"scontrol requeue $SLURM_JOB_ID":                   true,
		"echo saved; /opt/bin/scontrol -Q requeuehold $id": true,
		"scontrol -M a \\\n  requeue $id":                  true,
		"trap 'save; scontrol requeue $id' USR1":           true,
		`run(["scontrol", "requeue", job])`:                true,

		"#SBATCH --no-requeue\nscontrol requeue $id": false,
		"# scontrol requeue $id":                     false,
		"true # scontrol requeue $id":                false,
		`echo "use scontrol requeue to go on"`:       false,
		"scontrol update JobId=$id Requeue=0":        false,
	} {
		if got := mustRead(t, "#!/bin/sh\n"+source).Spec.Script.Restartable; got != want {
			t.Errorf("Restartable = %t for %q", got, source)
		}
	}
}
