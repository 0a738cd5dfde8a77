package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/testbed"
)

// These tests are about what reaches a site as it is, and what must not reach it.

func TestOddTextArrivesByteForByte(t *testing.T) {
	t.Parallel()
	u, alpha := oneOutpost(t, testbed.LoginOptions{})
	canary := filepath.Join(u.dir, "canary")
	const folder = "sp ace 'q' \"Q\" $HOME %j é☃"
	odd := folder + " `touch " + canary + "`; $(touch " + canary + ")\n#SBATCH --nodes=2\n\\"
	alpha.Workdir, alpha.Paths = "~/"+folder, map[string]string{"DATA": "/" + folder}
	u.configure(alpha.settings)
	file := folder + "/two\nlines"
	u.write(file, "content")

	const name = folder + "\n#SBATCH --nodes=2"
	script := `printf '%s\0' "$@" "$ODD" "$DATA" "$SLURM_JOB_NAME" "$SLURM_JOB_NUM_NODES"; mkdir out; cp "$3" "out/${3##*/}"`
	u.write("job.sbatch", "#!/bin/bash\n"+script+"\n")
	flags := []string{"run", "--name", name, "--env", "ODD=" + odd, "--needs", "DATA", "--in", file, "--out", "out"}
	want := strings.Join([]string{odd, "", file, odd, "/" + folder, name, "1", ""}, "\x00")
	for _, how := range [][]string{{"--", "bash", "-c", script, "bash"}, {"job.sbatch", "--"}} {
		if got := u.ok(append(append(flags, how...), odd, "", file)...); got != want {
			t.Errorf("with %s, the job got\n%q, want\n%q", how[0], got, want)
		}
		if got := u.read("out/two\nlines"); got != "content" {
			t.Errorf("with %s, the result is %q", how[0], got)
		}
		must(t, os.RemoveAll(filepath.Join(u.dir, "out")))
	}
	if _, err := os.Stat(canary); err == nil {
		t.Error("some of the text was run as a command")
	}
}

func TestAnEnclosingJobDoesNotReachSbatch(t *testing.T) {
	t.Parallel()
	cluster := smallCluster(t, "here")
	u := newUser(t)
	u.configure(settings{Name: "here", Kind: "slurm"})
	u.write("bin/sbatch", "#!/bin/sh\nenv >"+u.dir+"/sbatch.env\nPATH=${PATH#*:} exec sbatch \"$@\"\n")
	u.env = append(u.env, "PATH="+u.dir+"/bin:"+os.Getenv("PATH"), "SLURM_CONF="+cluster.Conf, "MINE=travels",
		"SLURM_JOB_ID=4242", "SLURM_NTASKS=7", "SLURM_MEM_PER_NODE=1", "SBATCH_PARTITION=nonesuch", "SBATCH_EXCLUSIVE=", "PMIX_RANK=3")

	if out := u.ok("run", "--", "srun", "printenv", "MINE"); out != "travels\n" {
		t.Errorf("stdout = %q", out)
	}
	contains(t, u.read("sbatch.env"), "SLURM_CONF="+cluster.Conf)
	for line := range strings.Lines(u.read("sbatch.env")) {
		if prefix, _, _ := strings.Cut(line, "_"); (prefix == "SLURM" || prefix == "SBATCH" || prefix == "PMIX") && !strings.HasPrefix(line, "SLURM_CONF=") {
			t.Errorf("sbatch got %s", line)
		}
	}
}

// A static program reads the kernel's clock, which a test can't set, so package courier tests a site
// whose clock is off.
func TestTimesAreShownInTheUsersZone(t *testing.T) {
	t.Parallel()
	zone, err := time.LoadLocation("America/St_Johns")
	if err != nil {
		t.Skip(err)
	}
	u, _ := oneOutpost(t, testbed.LoginOptions{Profile: "export TZ=UTC-14 SLURM_TIME_FORMAT=relative"})
	u.env = append(u.env, "TZ=UTC")
	u.ok("list") // the broker's zone is not the user's either
	u.env = append(u.env, "TZ="+zone.String())

	before := time.Now().Truncate(time.Second)
	id := u.submit("--", "date", "+%z")
	u.ok("wait", id)
	contains(t, u.ok("logs", id), "+1400")
	job := u.job(id)
	if job.StartedAt.Before(before) || job.EndedAt.Before(*job.StartedAt) || job.EndedAt.After(time.Now()) {
		t.Errorf("a job that was submitted at %v ran from %v to %v", before, job.StartedAt, job.EndedAt)
	}
	contains(t, u.ok("show", id), job.StartedAt.In(zone).Format(time.DateTime))
}
