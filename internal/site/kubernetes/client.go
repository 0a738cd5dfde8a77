package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for the kubeconfigs that name it
	"k8s.io/client-go/rest"
)

const (
	// answerWithin bounds one request.
	answerWithin = 30 * time.Second
	pageSize     = 500
)

var (
	jobs   = schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
	pods   = schema.GroupVersionResource{Version: "v1", Resource: "pods"}
	nodes  = schema.GroupVersionResource{Version: "v1", Resource: "nodes"}
	quotas = schema.GroupVersionResource{Version: "v1", Resource: "resourcequotas"}
	events = schema.GroupVersionResource{Version: "v1", Resource: "events"}
)

// client is the API server, as a kubeconfig gave it at one time.
type client struct {
	dynamic.Interface
	config *rest.Config
	http   *http.Client
	server *url.URL
	// namespaces are the site's queues, the default first.
	namespaces []string
}

// list returns all the objects of a kind in a namespace, or in all for "".
func list[T any](ctx context.Context, c *client, kind schema.GroupVersionResource, namespace string, options metav1.ListOptions) (all []T, err error) {
	for options.Limit = pageSize; ; {
		request, cancel := context.WithTimeout(ctx, answerWithin)
		page, err := c.Resource(kind).Namespace(namespace).List(request, options)
		cancel()
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			item, err := decode[T](&page.Items[i])
			if err != nil {
				return nil, err
			}
			all = append(all, item)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return all, nil
		}
	}
}

func decode[T any](object runtime.Object) (value T, err error) {
	data, err := json.Marshal(object)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}

// version returns the API server's, or "" if it does not say.
func (c *client) version(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, c.server.JoinPath("version").String(), nil)
	resp, err := c.http.Do(req)
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	var version struct{ Major, Minor string }
	if json.NewDecoder(resp.Body).Decode(&version) != nil || version.Major == "" {
		return ""
	}
	return version.Major + "." + strings.TrimSuffix(version.Minor, "+")
}

// namespace returns the one that is named, or else the default.
func (c *client) namespace(name string) string { return cmp.Or(name, c.namespaces[0]) }
