package testbed

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// Taking over in init needs no help from TestMain. It also runs on the main thread, which matters:
// a parent-death signal fires when the thread that forked ends, and capabilities belong to threads.
func init() {
	if len(os.Args) != 2 || os.Args[0] != keeperName {
		return
	}
	if err := keep(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0) // os.Exit would linger for a second under the race detector
}

func keeperAttr(spec daemonSpec) *syscall.SysProcAttr {
	var flags uintptr
	if len(spec.Hide) > 0 {
		flags |= unix.CLONE_NEWNS
	}
	if spec.Hostname != "" {
		flags |= unix.CLONE_NEWUTS
	}
	attr := namespaces(flags, unix.CAP_SYS_ADMIN)
	attr.Setsid = true // so that the keeper outlives a Ctrl-C for long enough to clean up
	return attr
}

func enclosureAttr() *syscall.SysProcAttr {
	attr := namespaces(unix.CLONE_NEWNET, unix.CAP_NET_ADMIN)
	attr.Pdeathsig = syscall.SIGKILL
	return attr
}

// namespaces returns the attributes of a process that has new namespaces, and the capability to set
// them up even if the user is not root.
func namespaces(flags, capability uintptr) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Cloneflags: flags}
	if uid, gid := os.Getuid(), os.Getgid(); flags != 0 && uid != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		attr.AmbientCaps = []uintptr{capability}
	}
	return attr
}

// keep runs a daemon and prints its pid. It returns once the daemon and all its descendants have ended.
func keep(arg string) error {
	var spec daemonSpec
	if err := json.Unmarshal([]byte(arg), &spec); err != nil {
		return err
	}
	if err := isolate(spec); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("adopt orphans: %w", err)
	}
	cmd := exec.Command(spec.Argv[0], spec.Argv[1:]...)
	cmd.Env, cmd.Dir = spec.Env, "/"
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	fmt.Println(cmd.Process.Pid)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = cmd.Process.Kill()
	}()

	for ended := false; ; {
		if ended {
			killAll(readProcesses().descendants(os.Getpid()))
		}
		pid, err := unix.Wait4(-1, nil, 0, nil)
		if errors.Is(err, unix.ECHILD) {
			return nil
		}
		ended = ended || pid == cmd.Process.Pid
	}
}

// isolate sets up the namespaces that keeperAttr asked for.
func isolate(spec daemonSpec) error {
	if spec.Hostname != "" {
		if err := unix.Sethostname([]byte(spec.Hostname)); err != nil {
			return fmt.Errorf("set the hostname: %w", err)
		}
	}
	if len(spec.Hide) > 0 {
		// Otherwise the mounts could spread back to the host.
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return fmt.Errorf("make mounts private: %w", err)
		}
	}
	for _, dir := range spec.Hide {
		if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=0755"); err != nil {
			return fmt.Errorf("hide %s: %w", dir, err)
		}
	}
	return unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
}
