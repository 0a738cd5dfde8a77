package testbed

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"
)

// What a [Kubernetes] has. Both images are busybox, and say which they are in /image.
const (
	KubernetesNode  = "node1"
	KubernetesCores = 16
	Image           = "localhost/berth-test:1"
	OtherImage      = "localhost/berth-other:1"
)

// nodeName is the argv[0] that makes the test binary the first process of a cluster's namespaces.
const nodeName = "testbed-kubernetes"

// Kubernetes is a cluster of one node with a real kubelet. It has its own network, mounts and process ids,
// and no route out. The one way in is a loopback port that leads to the API server.
type Kubernetes struct {
	Server string // its URL

	dir    string
	tokens map[string]string // by user
	client *http.Client
}

// NewKubernetes starts a cluster, which ends with the test. It needs root. It has the users "admin", who
// may do anything, and "member", who may do nothing yet.
func NewKubernetes(tb testing.TB) *Kubernetes {
	tb.Helper()
	Require(tb, "ip", "busybox")
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "containerd", "ctr", "runc"} {
		if !filepath.IsAbs(locate(name)) {
			unavailable(tb, "missing "+name+"; .ci/run shows how to put Kubernetes on the PATH")
		}
	}
	if os.Getuid() != 0 {
		unavailable(tb, "a kubelet needs root")
	}
	dir, err := tempDir()
	must(tb, err)
	tb.Cleanup(func() { os.RemoveAll(dir) })
	k := &Kubernetes{dir: dir, tokens: map[string]string{"admin": rand.Text(), "member": rand.Text()}}
	must(tb, k.configure())

	door, err := listen(0)
	must(tb, err)
	tb.Cleanup(func() { door.Close() })
	go forward(door, "unix", filepath.Join(dir, "api.sock"))
	k.Server = "https://" + door.Addr().String()

	node, err := k.start()
	must(tb, err)
	tb.Cleanup(node.kill)
	must(tb, node.awaitReady(func() bool {
		text, _ := k.call(http.MethodGet, "/api/v1/nodes/"+KubernetesNode, "")
		return strings.Contains(text, `"reason":"KubeletReady"`)
	}))
	return k
}

func (k *Kubernetes) configure() error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	k.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}, Timeout: patience}

	files := nodeFiles(k.dir)
	files["tls.crt"], files["tls.key"] = string(certificate), string(key)
	files["tokens.csv"] = fmt.Sprintf("%s,admin,1,system:masters\n%s,member,2\n", k.tokens["admin"], k.tokens["member"])
	files["kubeconfig"] = k.kubeconfig("https://"+apiAddress, "admin", "default")
	if files["images.tar"], err = imageArchive(Image, OtherImage); err != nil {
		return err
	}
	return writeFiles(k.dir, files)
}

// start needs no keeper: the kernel ends all that is in a namespace with its first process.
func (k *Kubernetes) start() (*daemon, error) {
	d := &daemon{spec: daemonSpec{Argv: []string{"Kubernetes"}, Log: filepath.Join(k.dir, "node.log")}, done: make(chan struct{})}
	log, err := os.Create(d.spec.Log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{nodeName, k.dir}, Dir: k.dir, Stderr: log, SysProcAttr: nodeAttr(),
		Env: []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin", "HOME=" + k.dir},
	}
	if d.lifeline, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start Kubernetes: %w", err)
	}
	go func() {
		_ = cmd.Wait() // the log says more than the status
		close(d.done)
	}()
	return d, nil
}

func (k *Kubernetes) kubeconfig(server, user, namespace string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: %q}}]
`, server, filepath.Join(k.dir, "tls.crt"), cmp.Or(k.tokens[user], "unknown"), namespace)
}

// Kubeconfig returns the path of a new kubeconfig for a user, whose context names a namespace.
func (k *Kubernetes) Kubeconfig(tb testing.TB, user, namespace string) string {
	tb.Helper()
	dir := tb.TempDir()
	must(tb, writeFiles(dir, map[string]string{"kubeconfig": k.kubeconfig(k.Server, user, namespace)}))
	return filepath.Join(dir, "kubeconfig")
}

// Namespace makes a namespace in which the member has the rights that the manual asks for, and no others.
func (k *Kubernetes) Namespace(tb testing.TB, name string) {
	tb.Helper()
	rbac := "/apis/rbac.authorization.k8s.io/v1/namespaces/" + name
	k.Call(tb, http.MethodPost, "/api/v1/namespaces", fmt.Sprintf(`{"metadata": {"name": %q}}`, name))
	k.Call(tb, http.MethodPost, rbac+"/roles", `{"metadata": {"name": "berth"}, "rules": [
		{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create", "list", "delete"]},
		{"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch", "patch"]},
		{"apiGroups": [""], "resources": ["pods/exec"], "verbs": ["create", "get"]},
		{"apiGroups": [""], "resources": ["resourcequotas", "events"], "verbs": ["list"]}]}`)
	k.Call(tb, http.MethodPost, rbac+"/rolebindings", `{"metadata": {"name": "berth"},
		"roleRef": {"kind": "Role", "name": "berth"}, "subjects": [{"kind": "User", "name": "member"}]}`)
	Eventually(tb, "the namespace's service account", func() bool {
		_, err := k.call(http.MethodGet, "/api/v1/namespaces/"+name+"/serviceaccounts/default", "")
		return err == nil
	})
}

// Call makes a request of the API server as its administrator, and returns the JSON of the answer. The
// body of a PATCH is a merge patch.
func (k *Kubernetes) Call(tb testing.TB, method, path, body string) string {
	tb.Helper()
	answer, err := k.call(method, path, body)
	must(tb, err)
	return answer
}

func (k *Kubernetes) call(method, path, body string) (string, error) {
	req, err := http.NewRequestWithContext(context.Background(), method, k.Server+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+k.tokens["admin"])
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := k.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusBadRequest {
		err = errors.Join(err, fmt.Errorf("%s %s: %s", method, path, answer))
	}
	return string(answer), err
}

// forward joins each connection that comes to one of its own to an address, until the listener is closed.
func forward(l net.Listener, network, address string) {
	for {
		near, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			far, err := net.Dial(network, address)
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(far, near)
				far.Close()
			}()
			_, _ = io.Copy(near, far)
		}()
	}
}
