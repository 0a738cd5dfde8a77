package testbed

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func init() {
	if len(os.Args) != 2 || os.Args[0] != nodeName {
		return
	}
	if err := runNode(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

func nodeAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		Setsid:     true, // so that it outlives a Ctrl-C for long enough to clean up
	}
}

// runNode runs the cluster whose folder it is in, until its standard input closes or a daemon ends.
func runNode() error {
	if os.Getpid() != 1 {
		return errors.New("a node runs only in namespaces of its own")
	}
	if err := isolateNode(); err != nil {
		return err
	}
	door, err := net.Listen("unix", "api.sock")
	if err != nil {
		return err
	}
	go forward(door, "tcp", apiAddress)

	over := make(chan error, 8)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		over <- nil
	}()
	var kubelet *os.Process
	start := func(command string) *os.Process {
		argv := strings.Fields(command)
		cmd := exec.Command(argv[0], argv[1:]...)
		log := daemon{spec: daemonSpec{Argv: argv, Log: argv[0] + ".log"}}
		cmd.Stderr, _ = os.Create(log.spec.Log)
		if err := cmd.Start(); err != nil {
			over <- err
			return nil
		}
		go func() { over <- log.failure(fmt.Sprint("has ended: ", cmd.Wait())) }()
		return cmd.Process
	}
	start(etcdCommand)
	start(apiServerCommand)
	start("containerd -c containerd.toml")
	err = await("containerd and the API server", func() (bool, error) {
		_, noRuntime := os.Stat("/run/containerd/containerd.sock")
		api, noAPI := net.Dial("tcp", apiAddress)
		if noAPI == nil {
			api.Close()
		}
		return len(over) > 0 || noRuntime == nil && noAPI == nil, nil
	})
	if err == nil && len(over) == 0 {
		_, err = output(exec.Command("ctr", "-n", "k8s.io", "images", "import", "images.tar"))
		start(controllersCommand)
		start(schedulerCommand)
		kubelet = start(kubeletCommand + " --root-dir " + os.Args[1] + "/kubelet")
	}
	if err == nil {
		err = <-over
	}
	if kubelet != nil {
		_ = kubelet.Kill()
	}
	removeContainers()
	return err
}

// removeContainers has runc remove their control groups, which alone would outlast the namespaces.
func removeContainers() {
	const root = "/run/containerd/runc/k8s.io"
	containers, _ := os.ReadDir(root)
	for _, c := range containers {
		_ = exec.Command("runc", "--root", root, "delete", "--force", c.Name()).Run() // it may have ended by itself
	}
}

// isolateNode keeps all that the cluster's programs would change of this machine inside the namespaces.
func isolateNode() error {
	type mount struct {
		source, target, kind string
		flags                uintptr
	}
	mounts := []mount{
		{"", "/", "", unix.MS_REC | unix.MS_PRIVATE}, // first, or the others could spread back to the host
		{"proc", "/proc", "proc", 0},
		{"tmpfs", "/run", "tmpfs", 0}, {"tmpfs", "/var/log", "tmpfs", 0}, {"tmpfs", "/var/lib", "tmpfs", 0},
		{"cpus-online", "/sys/devices/system/cpu/online", "", unix.MS_BIND},
		{"numa", "/sys/devices/system/node", "", unix.MS_BIND},
	}
	for name := range kubeletSysctls {
		mounts = append(mounts, mount{"sysctl/" + name, "/proc/sys/" + name, "", unix.MS_BIND})
	}
	for _, m := range append(mounts, mount{"", "/", "", unix.MS_REC | unix.MS_SHARED}) {
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, ""); err != nil {
			return fmt.Errorf("mount %s: %w", m.target, err)
		}
	}
	for _, args := range []string{"link set lo up", "address add " + nodeAddress + "/32 dev lo"} {
		if _, err := output(exec.Command(locate("ip"), strings.Fields(args)...)); err != nil {
			return err
		}
	}
	return nil
}
