package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testbed"
)

// smaller fits the manual's commands to the testbed, and to the time that a test has.
var smaller = strings.NewReplacer("--at 10:00", "--at +30s --best-effort", "--by 18:00", "--by +2h --best-effort", "--at 06:00", "--at +5h --best-effort",
	"--cores 36", "--cores 1", "--time 1h", "--time 10m", "1-100000", "1-20")

// commandsOf returns a page's lines that call berth. The demo has a test of its own.
func commandsOf(tb testing.TB, page string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", page))
	must(tb, err)
	lines := regexp.MustCompile(`(?m)^    (\w+=\$\()?berth .*`).FindAllString(strings.ReplaceAll(string(text), "    berth demo", ""), -1)
	if len(lines) < 5 {
		tb.Fatalf("%s has only %q", page, lines)
	}
	return smaller.Replace(strings.Join(lines, "\n") + "\n")
}

func TestTheCommandsOfTheReadmeAndTheGuidesWork(t *testing.T) {
	for name, pages := range map[string][]string{
		"readme": {"README.md"},
		"guides": {"docs/guides/researcher.md", "docs/guides/fixed-time.md", "docs/guides/facility.md"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, routes := newUser(t), ""
			for _, host := range []string{"alpha-login", "me@login.beta.example"} {
				login := testbed.NewLogin(t, testbed.LoginOptions{Cluster: testbed.NewCluster(t, testbed.Options{Name: host[:2], Nodes: 2})})
				routes += fmt.Sprintf("%s) set -- \"$@\" -F %s %s;;\n", host, login.SSHConfig, login.Host)
			}
			ssh, err := exec.LookPath("ssh")
			must(t, err)
			u.write("bin/ssh", "#!/bin/sh\nfor word; do shift; case $word in\n"+routes+"*) set -- \"$@\" \"$word\";;\nesac; done\nexec "+ssh+" \"$@\"\n")
			for _, script := range []string{"train.sbatch", "forecast.sbatch"} {
				u.write(script, "#!/bin/sh\n#SBATCH --time=2\necho "+script+" has run\n")
			}
			u.write("data/ready", "")
			u.write("analyse", "#!/bin/sh\nmkdir results\n")
			u.write("sim", "#!/bin/sh\necho seed $2\n")
			var script strings.Builder
			for _, page := range pages {
				script.WriteString(commandsOf(t, page))
			}
			said := shell(t, u.dir, script.String(), func(cmd *exec.Cmd) {
				cmd.Env = append(append(cmd.Environ(), u.env...), "PATH="+filepath.Join(u.dir, "bin")+":"+filepath.Dir(testbed.Berth(t))+":"+os.Getenv("PATH"))
			})
			contains(t, said, "train.sbatch has run", "forecast.sbatch has run", "seed 20")
		})
	}
}
