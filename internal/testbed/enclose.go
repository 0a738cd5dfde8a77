package testbed

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// enclosedVariable tells a test process that [Enclose] started it, and where the berth binary is.
const enclosedVariable = "BERTH_TESTBED_ENCLOSED"

// Enclose runs the body of a top-level test or benchmark in a process whose only network is a loopback of its own.
// It is for programs that listen on every address whatever they are told, as mpirun does.
func Enclose(tb testing.TB, body func()) {
	tb.Helper()
	Require(tb, "ip")
	if os.Getenv(enclosedVariable) != "" {
		// Slurm resolves no name on a host that has no address but 127.0.0.1.
		for _, args := range []string{"link set lo up", "address add 127.0.0.2/8 dev lo"} {
			_, err := output(exec.Command(locate("ip"), strings.Fields(args)...))
			must(tb, err)
		}
		body()
		return
	}

	requireNamespaces(tb)
	name := "^" + regexp.QuoteMeta(tb.Name()) + "$"
	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.run="+name)
	_, benchmark := tb.(*testing.B)
	if benchmark {
		cmd.Args = []string{cmd.Path, "-test.run=^$", "-test.bench=" + name, "-test.benchtime=" + flag.Lookup("test.benchtime").Value.String()}
	}
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), enclosedVariable+"="+Berth(tb)), enclosureAttr()
	runtime.LockOSThread() // it dies with the thread that started it
	defer runtime.UnlockOSThread()
	switch out, err := cmd.CombinedOutput(); {
	case err != nil:
		tb.Fatalf("%v\n%s", err, out)
	case benchmark: // its figures are those of the other process
		_, _ = os.Stdout.Write(out)
		tb.SkipNow()
	case !strings.Contains(string(out), "--- PASS: "+tb.Name()+" "):
		tb.Skipf("%s", out)
	}
}
