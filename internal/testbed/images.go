package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// LocalImage is a container image that holds BusyBox and a file /in-image, and is in no registry.
type LocalImage struct {
	// Name is what it is called in a store of Podman's that is the test's own. Archive is a file of it.
	Name, Archive string
	// Env leads Podman to that store, and keeps Apptainer's files beside it.
	Env []string
}

// crun refuses a machine that has both versions of cgroups, and runc does not.
const containersConf = `[containers]
default_ulimits = []
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
tmp_dir = "%[1]s/engine"
[network]
network_config_dir = "%[1]s/networks"
`

// NewImage makes an image, which is removed with its containers at the end of the test.
func NewImage(tb testing.TB) *LocalImage {
	tb.Helper()
	Require(tb, "podman", "runc", "catatonit", "busybox", "tar")
	dir, err := tempDir()
	must(tb, err)
	im := &LocalImage{Name: "localhost/berth-test", Archive: filepath.Join(dir, "image.tar"), Env: []string{
		"CONTAINERS_CONF=" + dir + "/containers.conf", "CONTAINERS_STORAGE_CONF=" + dir + "/storage.conf",
		"APPTAINER_CACHEDIR=" + dir + "/cache", "APPTAINER_CONFIGDIR=" + dir + "/apptainer", "APPTAINER_USERNS=1",
	}}
	must(tb, writeFiles(dir, map[string]string{
		"containers.conf": fmt.Sprintf(containersConf, dir),
		"storage.conf":    fmt.Sprintf("[storage]\ndriver = \"vfs\"\nrunroot = \"%[1]s/run\"\ngraphroot = \"%[1]s/store\"\n", dir),
		"root/in-image":   "",
	}))
	tb.Cleanup(func() {
		im.podman(tb, "rm", "--all", "--force", "--time=0")
		Eventually(tb, "the store to be removed", func() bool { return os.RemoveAll(dir) == nil })
	})
	_, err = output(exec.Command("sh", "-ec", `cd "$0/root"; mkdir bin tmp etc; cp "$1" bin/busybox
		for name in $(bin/busybox --list); do [ -e "bin/$name" ] || ln -s busybox "bin/$name"; done
		tar -cf ../root.tar .`, dir, locate("busybox")))
	must(tb, err)
	im.podman(tb, "import", "--quiet", filepath.Join(dir, "root.tar"), im.Name)
	im.podman(tb, "save", "--quiet", "--output", im.Archive, im.Name)
	return im
}

// Containers returns the ids of those that Podman has, running or not.
func (im *LocalImage) Containers(tb testing.TB) []string {
	tb.Helper()
	return strings.Fields(im.podman(tb, "ps", "--all", "--quiet"))
}

func (im *LocalImage) podman(tb testing.TB, args ...string) string {
	tb.Helper()
	cmd := exec.Command("podman", args...)
	cmd.Env = append(os.Environ(), im.Env...)
	out, err := output(cmd)
	must(tb, err)
	return out
}
