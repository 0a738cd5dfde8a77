package kubernetes

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/testbed"
)

func driver(kubeconfig string) *Driver {
	return &Driver{now: time.Now, ownVolume: true, site: config.Site{
		Name: "k8s", Kubeconfig: kubeconfig, Image: testbed.Image, MaxIdle: time.Minute, NodeWorkdir: workdir,
	}}
}

func describe(t *testing.T, d *Driver) model.Description {
	t.Helper()
	desc, err := d.Describe(t.Context())
	must(t, err)
	return desc
}

// submit returns the error of a submission, whose Job is cancelled at the end of the test.
func submit(t *testing.T, d *Driver, spec model.Spec) (*model.Bid, error) {
	t.Helper()
	bid := &model.Bid{Tag: model.NewTag(1, 1, rand.Uint64())}
	var err error
	if bid.Handle, err = d.Submit(t.Context(), bid, &spec); err == nil {
		t.Cleanup(func() { must(t, d.Cancel(context.Background(), bid.Handle)) })
	}
	return bid, err
}

// awaitReason submits a bid, and returns its entry once that gives a reason with some words in it.
func awaitReason(t *testing.T, d *Driver, spec model.Spec, words string) (found model.Entry) {
	t.Helper()
	bid, err := submit(t, d, spec)
	must(t, err)
	testbed.Eventually(t, "the reason "+words, func() bool {
		snapshot, err := d.Snapshot(t.Context(), nil)
		must(t, err)
		return slices.ContainsFunc(snapshot.Entries, func(e model.Entry) bool {
			found = e
			return e.Tag == bid.Tag && strings.Contains(e.Reason, words)
		})
	})
	return found
}

func discovery(t *testing.T, cluster *testbed.Kubernetes) {
	t.Helper()
	cluster.Namespace(t, "team")
	cluster.Namespace(t, "strangers")
	cluster.Call(t, http.MethodPatch, "/api/v1/nodes/"+testbed.KubernetesNode+"/status",
		`{"metadata": {"labels": {"nvidia.com/gpu.product": "A100"}}, "status": {"capacity": {"nvidia.com/gpu": "2"}, "allocatable": {"nvidia.com/gpu": "2"}}}`)
	cluster.Call(t, http.MethodPost, "/api/v1/namespaces/team/resourcequotas", `{"metadata": {"name": "share"}, "spec": {"hard": {"requests.cpu": "14"}}}`)
	for name, cores := range map[string]string{"runs": "2500m", "waits": "99"} {
		cluster.Call(t, http.MethodPost, "/api/v1/namespaces/strangers/pods", fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"activeDeadlineSeconds": 3600,
			"containers": [{"name": "c", "image": %q, "resources": {"requests": {"cpu": %q}}}]}}`, name, testbed.Image, cores))
	}
	admin, member := driver(cluster.Kubeconfig(t, "admin", "team")), driver(cluster.Kubeconfig(t, "member", "team"))
	var snapshot model.Snapshot
	testbed.Eventually(t, "the quota and the stranger's pod to count", func() bool {
		snapshot, _ = admin.Snapshot(t.Context(), nil)
		return snapshot.Load["team"] == model.PartitionLoad{Cores: 14, FreeCores: 13}
	})
	var others []string
	for _, o := range snapshot.Others {
		others = append(others, fmt.Sprint(o.Partition, " ", o.Cores, o.Running, o.Limit))
	}
	if slices.Sort(others); !slices.Equal(others, []string{"team 3 true 1h0m0s", "team 99 false 1h0m0s"}) {
		t.Errorf("the others are %q", others)
	}
	p := describe(t, admin).Partitions[0]
	if s := p.Shapes[0]; p.Name != "team" || s.Cores != testbed.KubernetesCores || s.Memory == 0 || s.GPUsOf("a100") != 2 {
		t.Errorf("the administrator sees %+v", p)
	}
	if desc := describe(t, member); !desc.Partitions[0].Unseen || desc.Load["team"] != (model.PartitionLoad{Cores: 14, FreeCores: 14}) {
		t.Errorf("a member sees %+v", desc)
	}

	for want, request := range map[string]model.Request{"the quota share allows 14": {Tasks: 15}, "the right to list nodes": {Exclusive: true}} {
		if _, err := submit(t, member, model.Spec{Request: request}); err == nil || model.AsFault(err).Kind != model.FaultImpossible || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	// The first has the quota, and no room beside the stranger's pod.
	for _, words := range []string{"Insufficient cpu", "exceeded quota"} {
		if e := awaitReason(t, member, model.Spec{Request: model.Request{Tasks: 14}}, words); e.Phase != model.PhaseWaiting || e.Hopeless {
			t.Errorf("got %+v", e)
		}
	}
}

func waiting(t *testing.T, cluster *testbed.Kubernetes) {
	t.Helper()
	cluster.Namespace(t, "strict")
	cluster.Call(t, http.MethodPatch, "/api/v1/namespaces/strict", `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
	cluster.Namespace(t, "open")
	d := driver(cluster.Kubeconfig(t, "member", "open"))
	for _, image := range []string{"localhost/missing:1", "No Image"} {
		if e := awaitReason(t, d, model.Spec{Image: image}, image); e.Phase != model.PhaseWaiting || !e.Hopeless {
			t.Errorf("got %+v", e)
		}
	}
	if e := awaitReason(t, driver(cluster.Kubeconfig(t, "member", "strict")), model.Spec{}, "violates PodSecurity"); !e.Hopeless {
		t.Errorf("got %+v", e)
	}
	d.site.Pod = write(t, "spec: {nodeSelecter: {a: b}}")
	if _, err := submit(t, d, model.Spec{}); err == nil || !model.AsFault(err).IsRefusal() || !strings.Contains(err.Error(), "nodeSelecter") {
		t.Errorf("a slip in the site's pod gives %v", err)
	}
}

func unavailable(t *testing.T, cluster *testbed.Kubernetes) {
	t.Helper()
	for want, kubeconfig := range map[string]string{
		"no such file":          t.TempDir() + "/missing",
		"it names no cluster":   write(t, ""),
		"can't be used":         write(t, "clusters: [}"),
		"ask for that right":    cluster.Kubeconfig(t, "member", "default"),
		"accept the kubeconfig": cluster.Kubeconfig(t, "nobody", "default"),
	} {
		if _, err := driver(kubeconfig).Describe(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
