package kubernetes

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func manifest(t *testing.T, d *Driver, r model.Request) string {
	t.Helper()
	node := func(name string, cores, gpus int) machine {
		return machine{gpuResource: "amd.com/gpu", Shape: model.Shape{Names: []string{name}, Cores: cores, Memory: model.GiB, GPUs: map[string]int{"MI300": gpus}}}
	}
	s := &survey{seen: true, machines: []machine{node("plain", 4, 0), node("a", 8, 2), node("b", 8, 2), node("large", 64, 8)}}
	m, err := d.manifest(&model.Bid{Tag: "berth-j1-b1-0"}, &model.Spec{Request: r}, s, "team")
	must(t, err)
	text, err := json.Marshal(m)
	must(t, err)
	return string(text)
}

func TestAJobIsLaidOverTheSitesPod(t *testing.T) {
	const pod = `kind: Pod
metadata: {name: dropped, labels: {team: a}}
spec:
  restartPolicy: Always
  containers: [{name: mine, image: other, args: [x], resources: {requests: {ephemeral-storage: 1Gi}}}]
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
    {matchExpressions: [{key: zone, operator: Exists}]}]}}}
`
	d := driver("")
	d.site.Pod, d.site.Env = write(t, pod), map[string]string{"TEXT": "$(HOME)"}
	request := model.Request{Exclusive: true, GPUs: model.GPUs{Count: 1, Type: "mi300"}, Time: time.Hour}
	got := manifest(t, d, request)
	const term = `{"matchExpressions":[{"key":"zone","operator":"Exists"}],"matchFields":[{"key":"metadata.name","operator":"In","values":`
	for _, want := range []string{
		`"requests":{"amd.com/gpu":"1","cpu":"8","ephemeral-storage":"1Gi"}`, `[` + term + `["a"]}]},` + term + `["b"]}]}]`,
		`"team":"a"`, `"value":"$$(HOME)"`, `"args":null`, `"restartPolicy":"Never"`, `"backoffLimit":0`,
		`"activeDeadlineSeconds":5580`, `"activeDeadlineSeconds":610380`, `"ttlSecondsAfterFinished":600`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
	d.site.Pod = write(t, "\ufeff"+strings.TrimSpace(strings.ReplaceAll(pod, "\n", "\r\n")))
	if saved := manifest(t, d, request); saved != got {
		t.Errorf("as saved on Windows, it gives %s", saved)
	}
}

func TestAFileThatIsNoPodIsNamed(t *testing.T) {
	for text, want := range map[string]string{"kind: Job\nspec: {}": "it is a Job", "- a": "neither", "a: b\nspec: [}": "line"} {
		d := driver("")
		d.site.Pod = write(t, text)
		if _, err := d.template(); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), d.site.Pod) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}
