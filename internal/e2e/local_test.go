package e2e

import "testing"

func TestRunsHereWithNoConfiguration(t *testing.T) {
	u := newUser(t)
	r := u.exits(3, "run", "--", "sh", "-c", "echo out; echo err >&2; exit 3")
	if r.stdout != "out\n" {
		t.Errorf("stdout = %q", r.stdout)
	}
	contains(t, r.stderr, "err\n")
}
