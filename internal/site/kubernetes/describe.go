package kubernetes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/forecast"
	"github.com/berth/berth/internal/model"
)

// gpuResources are the names that device plugins give GPUs. The first is assumed where nodes can't be seen.
var gpuResources = []string{"nvidia.com/gpu", "amd.com/gpu", "gpu.intel.com/i915", "gpu.intel.com/xe"}

// unames holds what uname calls an architecture, where that is not what Kubernetes does.
var unames = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

// survey is what the user may see of the cluster at one time.
type survey struct {
	seen     bool      // the nodes are
	machines []machine // those that take the site's pods
	pods     []pod     // that have not ended
	all      bool      // the pods are those of every namespace
	quotas   map[string][]quota
}

// machine is a node, less what its resident pods have.
type machine struct {
	model.Shape
	gpuResource string
	free        int // cores
}

func (d *Driver) survey(ctx context.Context, c *client) (*survey, error) {
	s := &survey{quotas: map[string][]quota{}}
	live := metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"}
	var err error
	s.pods, err = list[pod](ctx, c, pods, "", live)
	if s.all = err == nil; unlessForbidden(err) != nil {
		return nil, err
	}
	for _, namespace := range c.namespaces {
		if s.quotas[namespace], err = list[quota](ctx, c, quotas, namespace, metav1.ListOptions{}); unlessForbidden(err) != nil {
			return nil, err
		}
		if !s.all {
			own, err := list[pod](ctx, c, pods, namespace, live)
			if err != nil {
				return nil, err
			}
			s.pods = append(s.pods, own...)
		}
	}
	base, err := d.template()
	if err != nil {
		return nil, err
	}
	all, err := list[node](ctx, c, nodes, "", metav1.ListOptions{})
	if s.seen = !apierrors.IsForbidden(err); s.seen && err != nil {
		return nil, err
	}
	onNode := map[string][]*pod{}
	for i, p := range s.pods {
		onNode[p.Spec.NodeName] = append(onNode[p.Spec.NodeName], &s.pods[i])
	}
	for i := range all {
		if m := measure(&all[i], onNode[all[i].Name]); m.Cores > 0 && base.admits(&all[i]) {
			s.machines = append(s.machines, m)
		}
	}
	d.latest.Store(s)
	return s, nil
}

func measure(n *node, running []*pod) machine {
	has, info := n.Status.Allocatable, n.Status.NodeInfo
	millicores, memory, taken := has.milli("cpu"), has.whole("memory")-pilotMemory, int64(0)
	for _, p := range running {
		if cpu, bytes := p.requests(); p.resident() {
			millicores, memory = millicores-cpu, memory-bytes
		} else {
			taken += cpu
		}
	}
	const grain = 64 * model.MiB // so that nodes of one make are alike
	m := machine{free: int(max(millicores-taken, 0) / 1000), Shape: model.Shape{
		Count: 1, Names: []string{n.Name}, Cores: int(millicores / 1000), Memory: max(memory/grain*grain, 1),
		Arch: cmp.Or(unames[info.Architecture], info.Architecture), OS: info.OperatingSystem,
	}}
	for _, name := range gpuResources {
		if count := int(has.whole(name)); count > 0 {
			m.gpuResource, m.GPUs = name, map[string]int{cmp.Or(n.Labels[name+".product"], n.Labels[name+".product-name"]): count}
		}
	}
	if _, ready := n.Status.Conditions.find("Ready", "True"); !ready || n.Spec.Unschedulable {
		m.free = 0
	}
	return m
}

func (s *survey) shapes() (shapes []model.Shape) {
	for _, m := range s.machines {
		i := slices.IndexFunc(shapes, func(o model.Shape) bool {
			return o.Cores == m.Cores && o.Memory == m.Memory && o.Arch == m.Arch && maps.Equal(o.GPUs, m.GPUs)
		})
		if i < 0 {
			i, shapes = len(shapes), append(shapes, m.Shape)
			shapes[i].Count, shapes[i].Names = 0, nil
		}
		shapes[i].Count, shapes[i].Names = shapes[i].Count+1, append(shapes[i].Names, m.Names...)
	}
	return shapes
}

// load has the namespaces whose cores can be told, from the nodes or from a quota.
func (s *survey) load() model.Load {
	load := model.Load{}
	for namespace, quotas := range s.quotas {
		var bounds []model.PartitionLoad
		if s.seen && s.all {
			bounds = append(bounds, model.PartitionLoad{})
			for _, m := range s.machines {
				bounds[0].Cores, bounds[0].FreeCores = bounds[0].Cores+m.Cores, bounds[0].FreeCores+m.free
			}
		}
		for _, q := range quotas {
			for entry := range q.Status.Hard {
				if hard := q.Status.Hard.milli(entry); q.binds(entry, "cpu") {
					bounds = append(bounds, model.PartitionLoad{Cores: int(hard / 1000), FreeCores: int(max(hard-q.Status.Used.milli(entry), 0) / 1000)})
				}
			}
		}
		for i, b := range bounds {
			if least := load[namespace]; i > 0 {
				b = model.PartitionLoad{Cores: min(b.Cores, least.Cores), FreeCores: min(b.FreeCores, least.FreeCores)}
			}
			load[namespace] = b
		}
	}
	return load
}

// Describe implements [site.Driver]. It reads the kubeconfig anew, so that a mended one takes effect.
func (d *Driver) Describe(ctx context.Context) (model.Description, error) {
	d.client.Store(nil)
	c, err := d.connect()
	if err != nil {
		return model.Description{}, err
	}
	for _, namespace := range c.namespaces { // a site that can't be polled is of no use
		if _, err := list[job](ctx, c, jobs, namespace, metav1.ListOptions{LabelSelector: tagLabel + "=none"}); err != nil {
			return model.Description{}, explain(err)
		}
	}
	s, err := d.survey(ctx, c)
	if err != nil {
		return model.Description{}, explain(err)
	}
	desc := model.Description{
		Scheduler: strings.TrimSpace("Kubernetes " + c.version(ctx)), Images: true, Load: s.load(), Owner: forecast.Hash(c.namespaces[0]),
	}
	for i, namespace := range c.namespaces {
		desc.Partitions = append(desc.Partitions, model.Partition{Name: namespace, Default: i == 0, MaxNodes: 1, Shapes: s.shapes(), Unseen: !s.seen})
	}
	return desc, nil
}
