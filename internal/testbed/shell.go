package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// sessionScript does what sshd would for an account with that home and shell. Without SHLVL, bash
// takes itself for sshd's child, and so reads .bashrc.
const sessionScript = `export %s
cd "$HOME" || exit
unset SHLVL OLDPWD
[ -n "${SSH_ORIGINAL_COMMAND+set}" ] || exec "$SHELL" -l
set -- "$SSH_ORIGINAL_COMMAND"
unset SSH_ORIGINAL_COMMAND
exec "$SHELL" -c "$1"
`

var slurmCommands = []string{
	"sacct", "sacctmgr", "salloc", "sattach", "sbatch", "sbcast", "scancel", "scontrol", "scrontab",
	"sdiag", "sinfo", "sprio", "squeue", "sreport", "srun", "sshare", "sstat", "strigger",
}

// writeHome makes the home folder, and the script that starts each session in it.
func (l *Login) writeHome(opts LoginOptions) error {
	env := []string{"HOME=" + l.Home, "SHELL=" + locate(opts.Shell)}
	if opts.Path != "" {
		env = append(env, "PATH="+opts.Path)
	}
	if opts.Cluster != nil {
		env = append(env, opts.Cluster.Env()...)
	}
	for i, variable := range env {
		env[i] = shellQuote(variable)
	}
	if err := writeFiles(l.dir, map[string]string{"session": fmt.Sprintf(sessionScript, strings.Join(env, " "))}); err != nil {
		return err
	}
	files, err := startupFiles(opts)
	if err != nil {
		return err
	}
	return writeFiles(l.Home, files)
}

// startupFiles returns the shell's files, by their paths in the home folder.
func startupFiles(opts LoginOptions) (map[string]string, error) {
	rc, profile := opts.RC+"\n", opts.Profile+"\n"
	// /etc/profile sets a PATH of its own, just before the user's profile is read.
	var keepPath string
	if opts.Path != "" {
		keepPath = "PATH=" + shellQuote(opts.Path) + "\n"
	}
	switch filepath.Base(opts.Shell) {
	case "bash":
		return map[string]string{".bashrc": rc, ".profile": keepPath + profile}, nil
	case "tcsh":
		return map[string]string{".tcshrc": rc, ".login": profile, ".profile": keepPath}, nil
	case "fish":
		return map[string]string{".config/fish/config.fish": rc + "if status is-login\n" + profile + "end\n", ".profile": keepPath}, nil
	}
	return nil, fmt.Errorf("unknown shell %q: want bash, tcsh or fish", opts.Shell)
}

// PathWithoutSlurm returns a PATH that has the system's programs except for Slurm's, and the folder
// that a profile can add to bring those back. Debian keeps both in /usr/bin.
func PathWithoutSlurm(tb testing.TB) (path, slurmDir string) {
	tb.Helper()
	dir, err := tempDir()
	must(tb, err)
	tb.Cleanup(func() { must(tb, os.RemoveAll(dir)) })
	path, slurmDir = filepath.Join(dir, "bin"), filepath.Join(dir, "slurm")
	must(tb, os.Mkdir(path, 0o755))
	must(tb, os.Mkdir(slurmDir, 0o755))
	programs, err := os.ReadDir("/usr/bin")
	must(tb, err)
	for _, p := range programs {
		if !slices.Contains(slurmCommands, p.Name()) {
			must(tb, os.Symlink(filepath.Join("/usr/bin", p.Name()), filepath.Join(path, p.Name())))
		}
	}
	for _, name := range slurmCommands {
		if target := locate(name); filepath.IsAbs(target) {
			must(tb, os.Symlink(target, filepath.Join(slurmDir, name)))
		}
	}
	return path, slurmDir
}
