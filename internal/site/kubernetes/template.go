package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/berth/berth/internal/format/text"
)

// fields is part of an object whose schema is the cluster's business.
type fields = map[string]any

// template is the Pod that the site's settings give as the base of every bid's.
type template struct {
	pod    fields
	placed struct {
		Spec struct {
			NodeSelector map[string]string
			Tolerations  []taint
		}
	}
}

func (d *Driver) template() (*template, error) {
	if d.site.Pod == "" {
		return &template{pod: fields{}}, nil
	}
	path := localPath(d.dir, d.site.Pod)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the site's pod: %w", err)
	}
	manifest, err := text.Decode(path, data)
	if err != nil {
		return nil, err
	}
	t, err := readTemplate(manifest)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; want a Pod's manifest, with its metadata and spec", path, err)
	}
	return t, nil
}

func readTemplate(manifest string) (*template, error) {
	t := &template{}
	data, err := yaml.ToJSON([]byte(manifest))
	if err != nil {
		return nil, err
	}
	if json.Unmarshal(data, &t.pod) != nil || t.pod["spec"] == nil && t.pod["metadata"] == nil {
		return nil, errors.New("it has neither")
	}
	if kind, stated := t.pod["kind"]; stated && kind != "Pod" {
		return nil, fmt.Errorf("it is a %v", kind)
	}
	return t, json.Unmarshal(data, &t.placed)
}

// admits reports whether pods may go to a node. Kubernetes's own taints pass, and a GPU's is tolerated by
// the jobs that ask for one.
func (t *template) admits(n *node) bool {
	for label, value := range t.placed.Spec.NodeSelector {
		if n.Labels[label] != value {
			return false
		}
	}
	return n.Status.NodeInfo.OperatingSystem == "linux" && !slices.ContainsFunc(n.Spec.Taints, func(bar taint) bool {
		return bar.Effect != "PreferNoSchedule" && !strings.HasPrefix(bar.Key, "node.kubernetes.io/") && !slices.Contains(gpuResources, bar.Key) &&
			!slices.ContainsFunc(t.placed.Spec.Tolerations, func(own taint) bool { return own.tolerates(bar) })
	})
}

// within returns the mapping at a path, which it makes if need be.
func within(f fields, path ...string) fields {
	for _, key := range path {
		next, ok := f[key].(fields)
		if !ok {
			next = fields{}
			f[key] = next
		}
		f = next
	}
	return f
}

// extend adds to a list, and returns it.
func extend(f fields, key string, items ...any) []any {
	list, _ := f[key].([]any)
	f[key] = append(list, items...)
	return f[key].([]any)
}

// first returns the first mapping of a list, which it makes if need be.
func first(f fields, key string) fields {
	if list := extend(f, key); len(list) > 0 {
		if item, ok := list[0].(fields); ok {
			return item
		}
	}
	item := fields{}
	extend(f, key, item)
	return item
}
