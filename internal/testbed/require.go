package testbed

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// debianPackages has the programs whose package goes by another name.
var debianPackages = map[string]string{
	"mariadbd":           "mariadb-server",
	"mariadb-install-db": "mariadb-server",
	"busybox":            "busybox-static",
	"munged":             "munge",
	"qconf":              "gridengine-client",
	"sge_execd":          "gridengine-exec",
	"sge_qmaster":        "gridengine-master",
	"sacct":              "slurm-client",
	"sbatch":             "slurm-client",
	"scancel":            "slurm-client",
	"scontrol":           "slurm-client",
	"sinfo":              "slurm-client",
	"squeue":             "slurm-client",
	"srun":               "slurm-client",
	"ssh":                "openssh-client",
	"ssh-keygen":         "openssh-client",
	"sshd":               "openssh-server",
	"mpicc":              "libopenmpi-dev",
	"mpirun":             "openmpi-bin",
	"modulecmd":          "environment-modules",
	"unshare":            "util-linux",
	"bwrap":              "bubblewrap",
	"ip":                 "iproute2",
}

// Require skips the test unless this is Linux and the programs are installed. With
// BERTH_TESTBED=required it fails the test instead, so that CI can't pass by skipping.
func Require(tb testing.TB, programs ...string) {
	tb.Helper()
	if runtime.GOOS != "linux" {
		unavailable(tb, "the testbed needs Linux")
	}
	var missing, packages []string
	for _, name := range programs {
		if !filepath.IsAbs(locate(name)) {
			missing = append(missing, name)
			packages = append(packages, cmp.Or(debianPackages[name], name))
		}
	}
	if len(missing) > 0 {
		slices.Sort(packages)
		unavailable(tb, fmt.Sprintf("missing %s; on Debian: apt-get install %s",
			strings.Join(missing, ", "), strings.Join(slices.Compact(packages), " ")))
	}
}

// requireNamespaces is Require for what containers and hardened kernels often forbid.
func requireNamespaces(tb testing.TB) {
	tb.Helper()
	dir := tb.TempDir()
	probe, err := startDaemon(daemonSpec{Argv: []string{"true"}, Log: filepath.Join(dir, "log"), Hide: []string{dir}})
	if err != nil {
		unavailable(tb, fmt.Sprintf("this test needs root or user namespaces: %v", err))
	}
	probe.kill()
}

// RequireOffline is [Require] for "unshare --net --map-root-user", which leaves a program no network.
func RequireOffline(tb testing.TB) {
	tb.Helper()
	Require(tb, "unshare")
	if _, err := output(exec.Command("unshare", "--net", "--map-root-user", "true")); err != nil {
		unavailable(tb, fmt.Sprintf("this test needs user namespaces: %v", err))
	}
}

func unavailable(tb testing.TB, why string) {
	tb.Helper()
	if os.Getenv("BERTH_TESTBED") == "required" {
		tb.Fatal(why)
	} else {
		tb.Skip(why)
	}
}

// locate returns the path of a program, or its name if there is none. Daemons live in /usr/sbin,
// which is not on an ordinary user's PATH.
func locate(name string) string {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return name
}
