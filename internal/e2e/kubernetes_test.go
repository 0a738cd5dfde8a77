package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/testbed"
)

// newKubernetes gives a user the site "k8s", with rights in the namespace "team" alone.
func newKubernetes(tb testing.TB, u *user) *testbed.Kubernetes {
	tb.Helper()
	cluster := testbed.NewKubernetes(tb)
	cluster.Namespace(tb, "team")
	u.ok("site", "add", "k8s", "--kind", "kubernetes", "--kubeconfig", cluster.Kubeconfig(tb, "member", "team"), "--image", testbed.Image,
		"--pod", u.write("pod.json", sharingPod(u, `"name": "any"`)))
	return cluster
}

// sharingPod returns a pod that sees the user's folder as /shared, with more fields for its container.
func sharingPod(u *user, container string) string {
	return fmt.Sprintf(`{"spec": {"restartPolicy": "Never", "volumes": [{"name": "shared", "hostPath": {"path": %q}}],
		"containers": [{"volumeMounts": [{"name": "shared", "mountPath": "/shared"}], %s}]}}`, u.dir, container)
}

func TestAJobRunsInAPodWithItsFilesAndImage(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	cluster := newKubernetes(t, u)
	contains(t, u.ok("site", "check"), "Kubernetes 1.", "a file went there and came back")

	u.ok("site", "add", "wrong", "--kind", "kubernetes", "--kubeconfig", u.write("wrong.yaml", "clusters: [}"), "--image", testbed.Image)
	for _, site := range decode[client.SiteList](u, "site", "list").Sites {
		if want := map[string]string{"k8s": client.SiteUp, "wrong": "unavailable"}[site.Name]; site.State != want {
			t.Errorf("%s is %s", site.Name, site.State)
		}
	}
	contains(t, u.exits(1, "site", "check", "wrong").stdout, "the kubeconfig", "wrong.yaml can't be used")

	// The job ends only once the first broker has gone, and with it the stream to the pod.
	const text = `$(HOME) $$ "it's" {{a}}`
	u.write("input", "from home\n")
	id := u.submit("--name", text, "--image", testbed.OtherImage, "--in", "input", "--out", "output", "--env", "TEXT="+text, "--", "sh", "-c",
		`echo began; until [ -e /shared/go ]; do sleep 0.1; done; cat input /image >output; echo "$TEXT"`)
	testbed.Eventually(t, "the job to print", func() bool { return strings.Contains(u.run("logs", id).stdout, "began") })
	u.killBroker()
	u.write("go", "")
	u.ok("wait", id)
	if logs, output := u.ok("logs", id), u.read("output"); strings.TrimSpace(logs) != "began\n"+text || output != "from home\n"+testbed.OtherImage+"\n" {
		t.Errorf("it printed %q, and its result is %q", logs, output)
	}

	// No registry is in reach.
	bad := u.submit("--site", "k8s", "--image", "localhost/missing:1", "--", "true")
	testbed.Eventually(t, "the image to be blamed", func() bool { return strings.Contains(u.ok("explain", bad), `"localhost/missing:1"`) })
	u.run("cancel", bad)
	awaitNoPods(t, cluster)
}

// benchmarkKubernetesStart compares with a Job that is posted to the API server, as kubectl would.
func benchmarkKubernetesStart(b *testing.B) {
	u := newUser(b)
	cluster := newKubernetes(b, u)
	// Busybox's date prints no nanoseconds, but its stat does.
	script := u.write("job.sh", "#!/bin/sh\ntouch /tmp/now; stat -c %Y%y /tmp/now | cut -c1-10,31-39 >/shared/started\n")
	pod := sharingPod(u, fmt.Sprintf(`"name": "c", "image": %q, "command": ["/shared/job.sh"]`, testbed.Image))
	compareStarts(b, u, script, "job", func() {
		cluster.Call(b, http.MethodPost, "/apis/batch/v1/namespaces/team/jobs", `{"metadata": {"generateName": "native-"}, "spec": {"template": `+pod+`}}`)
	}, func() { awaitNoPods(b, cluster) })
}

func awaitNoPods(tb testing.TB, cluster *testbed.Kubernetes) {
	tb.Helper()
	testbed.Eventually(tb, "no pod to be left", func() bool {
		return strings.Contains(cluster.Call(tb, http.MethodGet, "/api/v1/pods?fieldSelector=status.phase!=Succeeded,status.phase!=Failed", ""), `"items":[]`)
	})
}
