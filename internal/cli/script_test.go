package cli_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/berth/berth/internal/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"berth":      func() { os.Exit(cli.Main()) },
		"await-file": awaitFile,
	})
}

// TestScripts runs the scenarios in testdata/script. Each has a home of its own, and so the site local.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("BERTH_HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("GORACE", "atexit_sleep_ms=0") // or each command takes a second more under -race
			env.Defer(func() {
				stop := exec.Command("berth", "stop")
				stop.Env = env.Vars
				_ = stop.Run() // a broker that stays has no folder left to harm
				if log, _ := os.ReadFile(filepath.Join(env.WorkDir, "home", "broker.log")); bytes.Contains(log, []byte("DATA RACE")) {
					t.Errorf("the broker has a data race:\n%s", log)
				}
			})
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "json": checkJSON, "await": await},
	})
}

// patience bounds every wait. Only a failing test sits it out.
const patience = time.Minute

func eventually(cond func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if cond() {
			return true
		}
	}
	return false
}

// awaitFile is a program, so that jobs can run it too: await-file NAME.
func awaitFile() {
	if !eventually(func() bool { _, err := os.Stat(os.Args[1]); return err == nil }) {
		fmt.Fprintln(os.Stderr, os.Args[1], "did not appear")
		os.Exit(1)
	}
}

// exits runs a program that must end with an exit code: exits CODE PROGRAM ARG...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// await runs a program until its output matches: await REGEXP PROGRAM ARG...
func await(ts *testscript.TestScript, _ bool, args []string) {
	want := regexp.MustCompile(args[0])
	if !eventually(func() bool { return ts.Exec(args[1], args[2:]...) == nil && want.MatchString(ts.ReadFile("stdout")) }) {
		ts.Fatalf("no match for %#q", want)
	}
}

// checkJSON checks that stdout is exactly one document, with fields whose JSON matches:
// json PATH=REGEXP..., where a path is like bids.0.site, and TIME stands for a time.
func checkJSON(ts *testscript.TestScript, _ bool, args []string) {
	var document any
	decoder := json.NewDecoder(strings.NewReader(ts.ReadFile("stdout")))
	decoder.UseNumber()
	ts.Check(decoder.Decode(&document))
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		ts.Fatalf("stdout goes on after the document")
	}
	for _, arg := range args {
		path, want, _ := strings.Cut(arg, "=")
		want = strings.ReplaceAll(want, "TIME", `"\d{4}-\d\d-\d\dT[\d:.]+(Z|[-+]\d\d:\d\d)"`)
		if got := field(document, path); got == "" || !regexp.MustCompile("^(?:"+want+")$").MatchString(got) {
			ts.Fatalf("%s is %s, want %s", path, cmp.Or(got, "missing"), want)
		}
	}
}

// field returns the JSON of a field, or "" if there is none.
func field(value any, path string) string {
	for name := range strings.SplitSeq(path, ".") {
		found := false
		switch v := value.(type) {
		case map[string]any:
			value, found = v[name]
		case []any:
			if i, err := strconv.Atoi(name); err == nil && i < len(v) {
				value, found = v[i], true
			}
		}
		if !found {
			return ""
		}
	}
	text, _ := json.Marshal(value)
	return string(text)
}
