package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strings"
)

// The account's real shell starts the forced command. Its HOME is an empty folder, so that it reads
// none of the real user's files.
const sshdConfig = `ListenAddress 127.0.0.1:%[2]d
HostKey %[1]s/host_key
PidFile %[1]s/sshd.pid
LogLevel DEBUG1
AuthorizedKeysFile %[1]s/id.pub
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
PermitUserRC no
PrintMotd no
PrintLastLog no
StreamLocalBindUnlink yes
SetEnv HOME=%[1]s/empty
ForceCommand exec /bin/sh %[1]s/session
`

const sshConfig = `Host %[3]s
  HostName 127.0.0.1
  Port %[2]d
  User %[4]s
  IdentityFile %[1]s/id
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile %[1]s/known_hosts
  StrictHostKeyChecking yes
  UpdateHostKeys no
`

// writeConfig writes the keys, and the settings of both ends.
func (l *Login) writeConfig(opts LoginOptions) error {
	me, err := user.Current()
	if err != nil {
		return err
	}
	if me.Uid == "0" {
		// Root's sshd needs this folder, which the system's own service makes when it starts.
		if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
			return err
		}
	}
	for name, passphrase := range map[string]string{"host_key": "", "id": opts.Passphrase} {
		// One round of key stretching is enough here, and much quicker than sixteen.
		if _, err := output(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", l.path(name))); err != nil {
			return err
		}
	}
	hostKey, err := os.ReadFile(l.path("host_key.pub"))
	if err != nil {
		return err
	}
	server := strings.Join(opts.Config, "\n") + "\n" + fmt.Sprintf(sshdConfig, l.dir, l.port)
	// From OpenSSH 9.8 on, a few failed logins would lock the tests out.
	if exec.Command(locate("sshd"), "-t", "-f", os.DevNull, "-h", l.path("host_key"), "-o", "PerSourcePenalties=no").Run() == nil {
		server += "PerSourcePenalties no\n"
	}
	err = writeFiles(l.dir, map[string]string{
		"sshd_config": server,
		"ssh_config":  fmt.Sprintf(sshConfig, l.dir, l.port, l.Host, me.Username),
		"known_hosts": fmt.Sprintf("[127.0.0.1]:%d %s", l.port, hostKey),
		"askpass":     "#!/bin/sh\nprintf '%s\\n' " + shellQuote(opts.Passphrase) + "\n",
	})
	if err != nil {
		return err
	}
	return os.Chmod(l.path("askpass"), 0o700)
}
