package kubernetes

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// What the driver reads of the API's objects. The published types would add megabytes to the binary.

type object struct {
	metav1.ObjectMeta `json:"metadata"`
}

type condition struct{ Type, Status, Reason, Message string }

type conditions []condition

func (cs conditions) find(kind, status string) (condition, bool) {
	i := slices.IndexFunc(cs, func(c condition) bool { return c.Type == kind && c.Status == status })
	if i < 0 {
		return condition{}, false
	}
	return cs[i], true
}

// amounts are resources, by name.
type amounts map[string]resource.Quantity

func (a amounts) milli(name string) int64 { return new(a[name]).MilliValue() }
func (a amounts) whole(name string) int64 { return new(a[name]).Value() }

type job struct {
	object
	Spec   struct{ Suspend bool }
	Status struct{ Conditions conditions }
}

type pod struct {
	object
	Spec struct {
		NodeName                   string
		ActiveDeadlineSeconds      int64
		SchedulingGates            []gate
		Containers, InitContainers []container
		Resources                  struct{ Requests amounts } // of the pod as a whole
		Overhead                   amounts
	}
	Status struct {
		Phase, Reason, Message                   string
		StartTime                                time.Time
		Conditions                               conditions
		ContainerStatuses, InitContainerStatuses []containerStatus
	}
}

type container struct {
	RestartPolicy string // Always makes an init container a sidecar
	Resources     struct{ Requests amounts }
}

type gate struct{ Name string }

type containerStatus struct {
	Name  string
	State struct {
		Running             *struct{}
		Waiting, Terminated *struct {
			Reason, Message string
			ExitCode        int
		}
	}
}

// pilot returns the status of the container that the pilot runs in.
func (p *pod) pilot() containerStatus {
	if i := slices.IndexFunc(p.Status.ContainerStatuses, func(c containerStatus) bool { return c.Name == containerName }); i >= 0 {
		return p.Status.ContainerStatuses[i]
	}
	return containerStatus{}
}

func (p *pod) over() bool {
	return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" || p.pilot().State.Terminated != nil
}

func (p *pod) requests() (millicores, memory int64) {
	return p.request("cpu", amounts.milli), p.request("memory", amounts.whole)
}

// request returns how much of a resource the scheduler sets aside for the pod: the most that it needs at one time.
func (p *pod) request(name string, read func(amounts, string) int64) int64 {
	var lasting, peak int64
	for _, c := range p.Spec.InitContainers {
		own := read(c.Resources.Requests, name)
		if peak = max(peak, lasting+own); c.RestartPolicy == "Always" {
			lasting += own
		}
	}
	for _, c := range p.Spec.Containers {
		lasting += read(c.Resources.Requests, name)
	}
	return max(peak, lasting, read(p.Spec.Resources.Requests, name)) + read(p.Spec.Overhead, name)
}

// resident reports whether the pod is part of its node, and never makes room for a job.
func (p *pod) resident() bool {
	return slices.ContainsFunc(p.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "DaemonSet" || o.Kind == "Node" })
}

type node struct {
	object
	Spec struct {
		Unschedulable bool
		Taints        []taint
	}
	Status struct {
		Allocatable amounts
		Conditions  conditions
		NodeInfo    struct{ Architecture, OperatingSystem string }
	}
}

// taint is a node's taint, or a pod's toleration of some.
type taint struct{ Key, Operator, Value, Effect string }

func (t taint) tolerates(other taint) bool {
	return (t.Key == "" || t.Key == other.Key) && (t.Effect == "" || t.Effect == other.Effect) && (t.Operator == "Exists" || t.Value == other.Value)
}

type quota struct {
	object
	Spec struct {
		Scopes        []string
		ScopeSelector *struct{}
	}
	Status struct{ Hard, Used amounts }
}

// binds reports whether the quota's entry of that name counts a resource of every pod.
func (q *quota) binds(entry, name string) bool {
	return len(q.Spec.Scopes) == 0 && q.Spec.ScopeSelector == nil && strings.TrimPrefix(strings.TrimPrefix(entry, "requests."), "limits.") == name
}

type event struct {
	InvolvedObject struct{ UID string }
	Message        string
}
