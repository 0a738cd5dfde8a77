package testbed

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// These addresses exist only in a cluster's own network. A kubelet refuses one of 127.0.0.0/8 for its node.
const (
	apiAddress  = "127.0.0.1:6443"
	nodeAddress = "10.99.0.1"
)

// kubeletSysctls are those that a kubelet would rewrite for the whole machine, with the values that it
// wants. It gets plain files in their place.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

// nodeFiles returns the settings of a cluster's programs, by their paths in its folder.
func nodeFiles(dir string) map[string]string {
	files := map[string]string{
		"cni/10.conflist": `{"cniVersion": "0.4.0", "name": "test", "plugins": [{"type": "ptp",
			"ipam": {"type": "host-local", "subnet": "10.99.1.0/24", "routes": [{"dst": "10.99.0.0/16"}]}}]}`,
		"containerd.toml": fmt.Sprintf(`version = 2
root = "%[1]s/containerd"
[plugins."io.containerd.internal.v1.opt"]
path = "%[1]s/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %[2]q
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = %[3]q
conf_dir = "%[1]s/cni"
`, dir, Image, filepath.Join(locate("containerd"), "../../lib/cni")),
		"kubelet.yaml": fmt.Sprintf(`apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: %s
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: %s/volumes
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
protectKernelDefaults: true
oomScoreAdj: 0
makeIPTablesUtilChains: false
failSwapOn: false
resolvConf: ""
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
`, nodeAddress, dir),
		// A kubelet counts its cores in these, so the node is the same on every machine.
		"cpus-online":         fmt.Sprintf("0-%d\n", KubernetesCores-1),
		"numa/node0/meminfo":  "Node 0 MemTotal: 16777216 kB\n",
		"numa/node0/distance": "10\n",
	}
	for i := range KubernetesCores {
		topology := fmt.Sprintf("numa/node0/cpu%d/topology/", i)
		files[topology+"core_id"], files[topology+"physical_package_id"] = fmt.Sprintln(i), "0\n"
	}
	for name, value := range kubeletSysctls {
		files["sysctl/"+name] = value + "\n"
	}
	return files
}

// The commands of a cluster, which run in its folder.
const (
	etcdCommand = "etcd --data-dir etcd --unsafe-no-fsync --listen-client-urls http://127.0.0.1:2379" +
		" --advertise-client-urls http://127.0.0.1:2379 --listen-peer-urls http://127.0.0.1:2380"
	apiServerCommand = "kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --secure-port 6443" +
		" --advertise-address " + nodeAddress + " --endpoint-reconciler-type none --service-cluster-ip-range 10.98.0.0/24" +
		" --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv --authorization-mode RBAC" +
		" --service-account-key-file tls.key --service-account-signing-key-file tls.key --service-account-issuer https://" + apiAddress +
		" --kubelet-preferred-address-types InternalIP --disable-admission-plugins TaintNodesByCondition"
	controllersCommand = "kube-controller-manager --kubeconfig kubeconfig --secure-port 0 --leader-elect=false --root-ca-file tls.crt" +
		" --controllers job,ttl-after-finished,garbagecollector,serviceaccount,resourcequota,root-ca-cert-publisher"
	schedulerCommand = "kube-scheduler --kubeconfig kubeconfig --secure-port 0 --leader-elect=false"
	kubeletCommand   = "kubelet --config kubelet.yaml --kubeconfig kubeconfig --cert-dir kubelet-pki" +
		" --hostname-override " + KubernetesNode + " --node-ip " + nodeAddress
)

// imageArchive returns images of busybox as "docker save" would, since no registry is in reach. Their own
// command sleeps, which lets one stand in for the pause image too.
func imageArchive(names ...string) (string, error) {
	busybox, err := os.ReadFile(locate("busybox"))
	if err != nil {
		return "", err
	}
	applets, err := output(exec.Command(locate("busybox"), "--list"))
	if err != nil {
		return "", err
	}
	var images archive
	var manifests []string
	for i, name := range names {
		var layer archive
		layer.add(tar.Header{Name: "tmp/", Mode: 0o1777}, "")
		layer.add(tar.Header{Name: "bin/", Mode: 0o755}, "")
		layer.add(tar.Header{Name: "bin/busybox", Mode: 0o755}, string(busybox))
		layer.add(tar.Header{Name: "image", Mode: 0o644}, name+"\n")
		for applet := range strings.FieldsSeq(applets) {
			if applet != "busybox" {
				layer.add(tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}, "")
			}
		}
		content := layer.close()
		images.add(tar.Header{Name: fmt.Sprint(i, ".tar")}, content)
		images.add(tar.Header{Name: fmt.Sprint(i, ".json")}, fmt.Sprintf(`{"architecture": %q, "os": "linux",
			"config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "9999999"]}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
			runtime.GOARCH, sha256.Sum256([]byte(content))))
		manifests = append(manifests, fmt.Sprintf(`{"Config": "%d.json", "RepoTags": [%q], "Layers": ["%[1]d.tar"]}`, i, name))
	}
	images.add(tar.Header{Name: "manifest.json"}, "["+strings.Join(manifests, ",")+"]")
	return images.close(), nil
}

// archive is a tar file in memory, where no write fails.
type archive struct {
	bytes.Buffer
	w *tar.Writer
}

func (a *archive) add(h tar.Header, content string) {
	if a.w == nil {
		a.w = tar.NewWriter(&a.Buffer)
	}
	h.Size = int64(len(content))
	_ = a.w.WriteHeader(&h)
	_, _ = a.w.Write([]byte(content))
}

func (a *archive) close() string {
	_ = a.w.Close()
	return a.String()
}
