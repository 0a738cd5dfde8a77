package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for the kubeconfigs that name it
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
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

// localPath returns the place of a file that the settings name. dir is the folder of config.yaml.
func localPath(dir, path string) string {
	if path = link.Resolve(path, os.Getenv("HOME")); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func kubeconfig(s config.Site, dir string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules = nil
	if s.Kubeconfig != "" {
		rules.ExplicitPath = localPath(dir, s.Kubeconfig)
	}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: s.Context})
}

// Pin returns a new site with the kubeconfig, context and namespace that kubectl would use here and now.
// Otherwise a change of context would turn the broker to another cluster, away from its bids.
func Pin(s config.Site) (config.Site, error) {
	here, err := os.Getwd()
	if err != nil {
		return s, err
	}
	raw, _ := kubeconfig(s, here).RawConfig() // describing the site says what is wrong with it
	s.Context = cmp.Or(s.Context, raw.CurrentContext)
	if chosen := raw.Contexts[s.Context]; chosen != nil {
		if len(filepath.SplitList(os.Getenv("KUBECONFIG"))) < 2 { // or else the user may be in another file
			s.Kubeconfig = cmp.Or(s.Kubeconfig, chosen.LocationOfOrigin)
		}
		if len(s.Queues) == 0 {
			s.Queues = []model.Queue{{Partition: cmp.Or(chosen.Namespace, metav1.NamespaceDefault)}}
		}
	}
	for _, path := range []*string{&s.Kubeconfig, &s.Pod} {
		if *path != "" {
			*path = localPath(here, *path)
		}
	}
	return s, nil
}

func newClient(s config.Site, dir string) (*client, error) {
	klog.SetOutput(io.Discard) // its errors come back to the caller too
	klog.LogToStderr(false)
	source, c := kubeconfig(s, dir), &client{}
	namespace, _, err := source.Namespace()
	if err == nil {
		c.config, err = source.ClientConfig()
	}
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("it names no cluster")
	}
	if id := s.Identity; err == nil && id != nil {
		c.config, err = rest.AnonymousClientConfig(c.config), id.Err
		c.config.BearerToken = id.Token
	}
	if err == nil {
		c.config.UserAgent, c.config.WarningHandler, c.config.QPS, c.config.Burst = "berth", rest.NoWarnings{}, 50, 100
		if c.config.ExecProvider != nil {
			c.config.ExecProvider.StdinUnavailable = true // the broker never prompts
		}
		c.server, _, err = rest.DefaultServerUrlFor(c.config)
	}
	if err == nil {
		c.http, err = rest.HTTPClientFor(c.config)
	}
	if err == nil {
		c.Interface, err = dynamic.NewForConfigAndClient(c.config, c.http)
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig %s can't be used: %w; mend it, or the site's kubeconfig and context in config.yaml",
			cmp.Or(s.Kubeconfig, os.Getenv("KUBECONFIG"), "~/.kube/config"), err)
	}
	for _, q := range s.Queues {
		c.namespaces = append(c.namespaces, q.Partition)
	}
	if c.namespaces == nil {
		c.namespaces = []string{namespace}
	}
	return c, nil
}

// list returns all the objects of a kind in a namespace, or in all for "".
func list[T any](ctx context.Context, c *client, kind schema.GroupVersionResource, namespace string, options metav1.ListOptions) (all []T, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	for options.Limit = pageSize; ; {
		page, err := c.Resource(kind).Namespace(namespace).List(ctx, options)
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

// unlessForbidden takes what the user may not see for nothing.
func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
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

// explain adds the remedy to an error of the API server's.
func explain(err error) error {
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server does not accept the kubeconfig's credentials (%w); renew them", err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; ask for that right, or name another namespace under the site's queues", err)
	}
	return err
}

// refusal sorts the errors of a submission. Only the API server's own no is certain.
func refusal(err error) error {
	kind := model.FaultOther
	switch {
	case apierrors.IsTooManyRequests(err), apierrors.IsForbidden(err) && overQuota(err.Error()):
		return model.Faultf(model.FaultBusy, "%v", err)
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		kind = model.FaultImpossible
	case apierrors.IsUnauthorized(err):
		kind = model.FaultRefused
	}
	return model.Faultf(kind, "%v", explain(err))
}

func overQuota(message string) bool {
	return strings.Contains(message, "exceeded quota") || strings.Contains(message, "status unknown for quota")
}

// namespace returns the one that is named, or else the default.
func (c *client) namespace(name string) string { return cmp.Or(name, c.namespaces[0]) }
