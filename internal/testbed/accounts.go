package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// firstAccount is the uid of a login node's first extra account.
const firstAccount = 61000

// addAccounts gives the node users of its own, by a copy of /etc/passwd that only its sshd sees.
func (l *Login) addAccounts(tb testing.TB, names []string) {
	tb.Helper()
	if len(names) == 0 {
		return
	}
	if os.Getuid() != 0 {
		unavailable(tb, "only root's sshd can log in other users")
	}
	passwd, err := os.ReadFile("/etc/passwd")
	must(tb, err)
	l.homes, err = tempDir()
	must(tb, err)
	tb.Cleanup(func() {
		l.sshd.kill()
		os.RemoveAll(l.homes)
	})
	must(tb, os.Chmod(l.homes, 0o755))
	must(tb, os.Mkdir(l.path("hidden"), 0o700))
	l.hide = append(l.hide, l.path("hidden")) // for a namespace of its own

	rules, err := os.ReadFile(l.path("sshd_config"))
	must(tb, err)
	for i, name := range names {
		id, home := firstAccount+i, filepath.Join(l.homes, name)
		passwd = fmt.Appendf(passwd, "%s:*:%d:%[2]d::%s:/bin/bash\n", name, id, home)
		rules = fmt.Appendf(rules, "Match User %s\n  AuthorizedKeysFile %s/keys\n  ForceCommand none\n  SetEnv HOME=%[2]s\n", name, home)
		must(tb, os.Mkdir(home, 0o700))
		must(tb, os.Chown(home, id, id))
	}
	must(tb, os.WriteFile(l.path("passwd"), passwd, 0o644))
	must(tb, os.WriteFile(l.path("sshd_config"), rules, 0o600))
}

// Authorize makes a line the only one in an account's authorized_keys.
func (l *Login) Authorize(tb testing.TB, account, line string) {
	tb.Helper()
	must(tb, os.WriteFile(filepath.Join(l.homes, account, "keys"), []byte(strings.TrimSpace(line)+"\n"), 0o644))
}
