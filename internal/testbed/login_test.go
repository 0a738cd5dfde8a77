package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestShells(t *testing.T) {
	for shell, version := range map[string]string{"bash": "$BASH_VERSION", "tcsh": "$tcsh", "fish": "$FISH_VERSION"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			l := NewLogin(t, LoginOptions{Shell: shell, RC: "echo banner", Profile: "echo profile"})
			equal(t, l.Run(t, `test -n "`+version+`" && echo $SHELL $HOME ~ && pwd`),
				fmt.Sprintf("banner\n%s %s %[2]s\n%[2]s", locate(shell), l.Home))
			if out := l.Run(t, "echo true | $SHELL -l"); !strings.HasSuffix(out, "\nprofile") {
				t.Errorf("a login shell printed %q", out)
			}
			out, err := l.Command("exit 7").CombinedOutput()
			equal(t, fmt.Sprint(string(out), err), "banner\nexit status 7")
		})
	}
}

func TestOnlyTheProfileFindsSlurm(t *testing.T) {
	c := Clusters(t, 1)[0]
	path, slurm := PathWithoutSlurm(t)
	l := NewLogin(t, LoginOptions{Cluster: c, Path: path, Profile: "command -v sinfo || PATH=$PATH:" + slurm})
	equal(t, l.Run(t, "command -v sinfo ls"), path+"/ls")
	equal(t, l.Run(t, `bash -lc 'command -v sinfo; sinfo -hp debug -o %N'`), slurm+"/sinfo\nc1n1")
}

func TestHiddenFolders(t *testing.T) {
	hidden, visible := folderWithFile(t), folderWithFile(t)
	l := NewLogin(t, LoginOptions{Hide: []string{hidden}})
	equal(t, l.Run(t, fmt.Sprintf("find %s %s -type f", hidden, visible)), visible+"/file")
	_, err := os.Stat(hidden + "/file")
	must(t, err)
}

func TestExtraConfig(t *testing.T) {
	l := NewLogin(t, LoginOptions{Config: []string{"MaxSessions 0"}})
	if err := l.Command("true").Run(); err == nil {
		t.Error("a session was allowed")
	}
	equal(t, l.Accepted(), 1)
}

func TestPassphrase(t *testing.T) {
	l := NewLogin(t, LoginOptions{Passphrase: "it's me"})
	if _, err := output(l.Command("true")); err == nil || !strings.Contains(err.Error(), "Permission denied") {
		t.Errorf("without a person: %v", err)
	}
	equal(t, []int{l.Logins(), l.Accepted()}, []int{1, 0})

	ssh := exec.Command("ssh", "-F", l.SSHConfig, l.Host, "true")
	ssh.Env = append(os.Environ(), l.AskpassEnv()...)
	_, err := output(ssh)
	must(t, err)
	equal(t, []int{l.Logins(), l.Accepted()}, []int{2, 1})
}

// expectSessionsToDie checks that cause ends a session, and a process that has left its own.
func expectSessionsToDie(t *testing.T, l *Login, cause func(testing.TB)) {
	t.Helper()
	ssh := l.Command("(setsid sleep 600 & echo $$ $!); exec sleep 600")
	stdout, err := ssh.StdoutPipe()
	must(t, err)
	must(t, ssh.Start())
	var attached, detached int
	_, err = fmt.Fscan(stdout, &attached, &detached)
	must(t, err)
	cause(t)
	equal(t, []bool{ended(attached), ended(detached)}, []bool{true, true})
	equal(t, fmt.Sprint(ssh.Wait()), "exit status 255")
}

func TestCutAndRestore(t *testing.T) {
	l := NewLogin(t, LoginOptions{})
	expectSessionsToDie(t, l, l.Cut)
	if _, err := output(l.Command("true")); err == nil || !strings.Contains(err.Error(), "Connection refused") {
		t.Errorf("while cut: %v", err)
	}
	l.Restore(t)
	equal(t, l.Run(t, "echo back"), "back")
	equal(t, l.Logins(), 2)
}

func TestKillSessions(t *testing.T) {
	l := NewLogin(t, LoginOptions{})
	expectSessionsToDie(t, l, l.KillSessions)
	equal(t, l.Run(t, "echo back"), "back")
}
