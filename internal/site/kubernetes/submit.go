package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/tether"
)

const (
	tagLabel       = "berth-tag"
	nameAnnotation = "berth-name"
	beginGate      = "berth/begin" // holds back the pod of a bid that begins later
	containerName  = "berth"
	workdir        = "/berth"

	// pilotMemory is added to a job's, since the pilot and the tether count towards the same limit.
	pilotMemory = 64 * model.MiB
	// longestWait is how long a Job may wait for its pod to start, and longestRun how long one with no time
	// limit may run, before the cluster ends it.
	longestWait = 7 * 24 * time.Hour
	longestRun  = 30 * 24 * time.Hour
	// pullTime allows for the image's download, which counts towards a pod's deadline.
	pullTime = 30 * time.Minute
	// keptFor is how long a Job that has ended stays, for a poll to read why.
	keptFor = 10 * time.Minute
)

// Submit implements [site.Driver].
func (d *Driver) Submit(ctx context.Context, bid *model.Bid, spec *model.Spec) (model.Handle, error) {
	c, err := d.connect()
	if err != nil {
		return model.Handle{}, model.Faultf(model.FaultRefused, "%v", err)
	}
	s := d.latest.Load()
	if s == nil {
		if s, err = d.survey(ctx, c); err != nil {
			return model.Handle{}, model.Faultf(model.FaultRefused, "%v", explain(err))
		}
	}
	namespace := c.namespace(bid.Target.Queue.Partition)
	manifest, err := d.manifest(bid, spec, s, namespace)
	if err != nil {
		return model.Handle{}, model.Faultf(model.FaultImpossible, "%v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	options := metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict} // a slip in the site's pod is not to be dropped
	if _, err := c.Resource(jobs).Namespace(namespace).Create(ctx, &unstructured.Unstructured{Object: manifest}, options); err != nil {
		return model.Handle{}, refusal(err)
	}
	return model.Handle{ID: bid.Tag, Cluster: namespace}, nil
}

// manifest returns a bid's Job, which is named by its tag.
func (d *Driver) manifest(bid *model.Bid, spec *model.Spec, s *survey, namespace string) (fields, error) {
	base, err := d.template()
	if err != nil {
		return nil, err
	}
	need, err := s.size(spec.Request, bid.Target)
	if err != nil {
		return nil, err
	}
	if err := need.within(s.quotas[namespace]); err != nil {
		return nil, err
	}
	given, pod := within(base.pod, "metadata"), within(base.pod, "spec")
	metadata := fields{"labels": within(given, "labels"), "annotations": within(given, "annotations")}
	maps.Copy(within(metadata, "labels"), fields{tagLabel: bid.Tag, "app.kubernetes.io/managed-by": "berth"})
	within(metadata, "annotations")[nameAnnotation] = spec.Name

	container := first(pod, "containers")
	if image := cmp.Or(spec.Image, d.site.Image); image != "" {
		container["image"] = image
	} else if container["image"] == nil {
		return nil, fmt.Errorf("a pod needs an image; give the job --image, or the site %s an image in config.yaml", d.site.Name)
	}
	container["name"], container["terminationMessagePolicy"] = containerName, "FallbackToLogsOnError"
	container["command"], container["args"] = []any{"sh", "-c", literal(tether.Waiting(d.site, bid))}, nil
	extend(container, "env", d.variables(bid, need)...)
	for name, amount := range need.amounts() {
		within(container, "resources", "requests")[name], within(container, "resources", "limits")[name] = amount.String(), amount.String()
	}
	if d.ownVolume {
		extend(pod, "volumes", fields{"name": containerName, "emptyDir": fields{}})
		extend(container, "volumeMounts", fields{"name": containerName, "mountPath": workdir})
	}
	if need.gpus > 0 {
		extend(pod, "tolerations", fields{"key": need.gpuResource, "operator": "Exists"})
	}
	confine(pod, need.nodes, bid.Target.Exclude)

	delay := max(bid.Begin.Sub(d.now()), 0)
	if delay > 0 {
		extend(pod, "schedulingGates", fields{"name": beginGate})
	}
	// The pilot keeps the time. The deadlines are for one that can't, so they allow for its wait for the broker,
	// for its grant, and for the broker to fetch its results.
	run := cmp.Or(bid.Time, spec.Limit(), longestRun) + pullTime + 3*d.site.MaxIdle
	pod["restartPolicy"], pod["activeDeadlineSeconds"] = "Never", seconds(run)
	if _, stated := pod["automountServiceAccountToken"]; !stated && pod["serviceAccountName"] == nil {
		pod["automountServiceAccountToken"] = false
	}
	return fields{
		"apiVersion": "batch/v1", "kind": "Job",
		"metadata": fields{"name": bid.Tag, "labels": metadata["labels"], "annotations": metadata["annotations"]},
		"spec": fields{
			"backoffLimit": int64(0), "activeDeadlineSeconds": seconds(delay + longestWait + run), "ttlSecondsAfterFinished": seconds(keptFor),
			"template": fields{"metadata": metadata, "spec": pod},
		},
	}, nil
}

func seconds(d time.Duration) int64 { return int64(model.CeilDiv(d, time.Second)) }

// literal keeps the kubelet from expanding $(NAME), as it does in commands and variables.
func literal(s string) string { return strings.ReplaceAll(s, "$", "$$") }

func (d *Driver) variables(bid *model.Bid, need size) (env []any) {
	values := map[string]string{jobVariable: bid.Tag, coresVariable: strconv.Itoa(need.cores), memoryVariable: strconv.FormatInt(need.memory, 10)}
	maps.Copy(values, d.site.Env)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, fields{"name": name, "value": literal(values[name])})
	}
	return append(env, fields{"name": nodeVariable, "valueFrom": fields{"fieldRef": fields{"fieldPath": "spec.nodeName"}}})
}

// confine keeps a pod to one of some nodes, if any are named, and off others. A term can name only one node,
// and a pod needs to meet only one term.
func confine(pod fields, allowed, excluded []string) {
	if len(allowed)+len(excluded) == 0 {
		return
	}
	named := func(operator, node string) fields {
		return fields{"key": "metadata.name", "operator": operator, "values": []any{node}}
	}
	required := within(pod, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
	first(required, "nodeSelectorTerms")
	var terms []any
	for _, given := range extend(required, "nodeSelectorTerms") {
		term, _ := given.(fields)
		with := func(more ...any) {
			own := fields{}
			maps.Copy(own, term)
			own["matchFields"] = slices.Concat(extend(own, "matchFields"), more)
			terms = append(terms, own)
		}
		for _, node := range allowed {
			with(named("In", node))
		}
		if len(allowed) == 0 {
			var others []any
			for _, node := range excluded {
				others = append(others, named("NotIn", node))
			}
			with(others...)
		}
	}
	required["nodeSelectorTerms"] = terms
}
