package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
)

// Snapshot implements [site.Driver]. The other clusters that it is given are namespaces.
func (d *Driver) Snapshot(ctx context.Context, namespaces []string) (snapshot model.Snapshot, err error) {
	c, err := d.connect()
	if err != nil {
		return snapshot, err
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.namespaces, namespaces)))) {
		entries, err := c.entries(ctx, namespace)
		if err != nil {
			d.client.Store(nil) // the kubeconfig may have new credentials
			return model.Snapshot{}, explain(err)
		}
		snapshot.Entries = append(snapshot.Entries, entries...)
	}
	if s, err := d.survey(ctx, c); err == nil {
		snapshot.Load, snapshot.Others = s.load(), s.others(c.namespaces, d.now())
	}
	return snapshot, nil
}

func (c *client) entries(ctx context.Context, namespace string) (entries []model.Entry, err error) {
	ours := metav1.ListOptions{LabelSelector: tagLabel}
	listed, err := list[job](ctx, c, jobs, namespace, ours)
	if err != nil {
		return nil, err
	}
	all, err := list[pod](ctx, c, pods, namespace, ours)
	if err != nil {
		return nil, err
	}
	byTag := map[string]*pod{}
	for i, p := range all {
		// A Job that was suspended and let go has a new pod beside its old one.
		if tag := p.Labels[tagLabel]; byTag[tag] == nil || byTag[tag].over() {
			byTag[tag] = &all[i]
		}
	}
	failures := sync.OnceValue(func() []event {
		found, _ := list[event](ctx, c, events, namespace, metav1.ListOptions{FieldSelector: "reason=FailedCreate"}) // they only explain
		return found
	})
	for _, j := range listed {
		tag := j.Labels[tagLabel]
		e := entry(&j, byTag[tag], failures)
		e.Tag, e.Handle = tag, model.Handle{ID: j.Name, Cluster: namespace}
		entries = append(entries, e)
	}
	return entries, nil
}

// entry goes by the pod, since a Job counts as running as soon as it exists.
func entry(j *job, p *pod, failures func() []event) model.Entry {
	failed, hasFailed := j.Status.Conditions.find("Failed", "True")
	_, complete := j.Status.Conditions.find("Complete", "True")
	switch {
	case p != nil:
		return podEntry(p)
	case hasFailed:
		return model.Entry{Phase: model.PhaseEnded, State: "Failed", Reason: sentence(failed.Reason, failed.Message)}
	case complete, j.DeletionTimestamp != nil:
		return model.Entry{Phase: model.PhaseEnded, State: "Complete"}
	case j.Spec.Suspend: // by a queueing controller, which will let it go
		return model.Entry{Phase: model.PhaseWaiting, State: "Suspended", Reason: "not admitted yet"}
	}
	e := model.Entry{Phase: model.PhaseWaiting, State: "Pending", Reason: "its pod has not been made"}
	for _, f := range failures() {
		if f.InvolvedObject.UID == string(j.UID) {
			e.Reason, e.Hopeless = f.Message, forbiddenPod.MatchString(f.Message)
		}
	}
	return e
}

func podEntry(p *pod) model.Entry {
	state := p.pilot().State
	e := model.Entry{Phase: model.PhaseWaiting, State: p.Status.Phase}
	switch {
	case p.over():
		e.Phase, e.Reason = model.PhaseEnded, sentence(p.Status.Reason, p.Status.Message)
		if end := state.Terminated; end != nil && end.ExitCode != 0 && e.Reason == "" {
			e.Reason = sentence(end.Reason, cmp.Or(end.Message, fmt.Sprint("exit code ", end.ExitCode)))
		}
		return e
	case state.Running != nil:
		e.Phase = model.PhaseRunning
		return e
	case e.State != "Pending" && e.State != "Running": // such as Unknown, when its node is out of reach
		e.Phase = model.PhaseUnclear
		return e
	}
	if c, stuck := p.Status.Conditions.find("PodScheduled", "False"); stuck {
		e.Reason = sentence(c.Reason, c.Message)
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if w := c.State.Waiting; w != nil && !e.Hopeless {
			e.Reason = sentence(w.Reason, w.Message)
			e.Hopeless = stillborn.MatchString(e.Reason)
		}
	}
	return e
}

var (
	// stillborn matches the reasons of containers that will not start. The kubelet would try for ever.
	stillborn = regexp.MustCompile(`^(ErrImagePull|ImagePullBackOff|ErrImageNeverPull|InvalidImageName|CreateContainerConfigError)\b`)
	// forbiddenPod matches the refusals of a pod that waiting does not mend, unlike a full quota.
	forbiddenPod = regexp.MustCompile(`violates PodSecurity|failed quota|is invalid|denied the request|(maximum|minimum) \S+ usage per`)
)

func sentence(reason, message string) string {
	return strings.Trim(reason+": "+strings.Join(strings.Fields(message), " "), ": ")
}

// others returns the pods that compete with bids. All namespaces share the nodes, so those of the ones that
// are no queue count towards the default.
func (s *survey) others(queues []string, now time.Time) (others []model.Other) {
	for _, p := range s.pods {
		millicores, _ := p.requests()
		if millicores == 0 || p.resident() || p.Labels[tagLabel] != "" || len(p.Spec.SchedulingGates) > 0 {
			continue
		}
		o := model.Other{
			Key: int64(forecast.Hash(string(p.UID)) >> 1), Partition: queues[max(slices.Index(queues, p.Namespace), 0)],
			Cores: model.CeilDiv(int(millicores), 1000), Limit: time.Duration(p.Spec.ActiveDeadlineSeconds) * time.Second,
			Running: p.Spec.NodeName != "", Owner: forecast.Hash(p.Namespace),
		}
		if !p.Status.StartTime.IsZero() {
			o.Ran = max(now.Sub(p.Status.StartTime), 0)
		}
		o.Waited = max(now.Sub(p.CreationTimestamp.Time)-o.Ran, 0)
		others = append(others, o)
	}
	return others
}
