package kubernetes

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/site/sitetest"
	"github.com/berth/berth/internal/testbed"
	"github.com/berth/berth/internal/tether"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestOnACluster(t *testing.T) {
	cluster := testbed.NewKubernetes(t)
	t.Run("suite", func(t *testing.T) { suite(t, cluster) })
	t.Run("discovery", func(t *testing.T) { discovery(t, cluster) })
	t.Run("waiting", func(t *testing.T) { waiting(t, cluster) })
	t.Run("unavailable", func(t *testing.T) { unavailable(t, cluster) })
}

func suite(t *testing.T, cluster *testbed.Kubernetes) {
	t.Helper()
	cluster.Namespace(t, "suite")
	settings := config.Site{
		Name: "k8s", Kind: config.KindKubernetes, Kubeconfig: cluster.Kubeconfig(t, "admin", "suite"), Image: testbed.Image, Poll: time.Second,
	}
	var hubs sync.Map // by trial
	sitetest.Run(t, func(t *testing.T, b sitetest.Broker) site.Site {
		t.Helper()
		hub, _ := hubs.LoadOrStore(strings.Split(t.Name(), "/")[2], &tether.Hub{Dir: t.TempDir()})
		settings := settings
		settings.MaxIdle = b.MaxIdle
		// The trials talk to their jobs through the test's temporary folders.
		settings.Pod = write(t, fmt.Sprintf(`spec:
  volumes: [{name: test, hostPath: {path: %[1]q}}]
  containers: [{volumeMounts: [{name: test, mountPath: %[1]q}]}]`, filepath.Dir(t.TempDir())))
		ctx, stop := context.WithCancel(context.Background())
		t.Cleanup(stop)
		opened, err := Open(ctx, tether.Options{Site: settings, Shared: b.Shared, Hub: hub.(*tether.Hub), Now: b.Now}, "")
		must(t, err)
		return opened
	}, sitetest.Tethered, sitetest.Contained, sitetest.Roomy)
}
