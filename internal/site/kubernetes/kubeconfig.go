package kubernetes

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
)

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
