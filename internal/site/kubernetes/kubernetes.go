// Package kubernetes makes a site of a Kubernetes cluster, through the user's kubeconfig. A bid is a Job of
// one pod, and a queue a namespace. Pods share no folder with the broker and need no route to it: package
// tether reaches them through the API server's exec.
package kubernetes

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/site"
	"github.com/berth/berth/internal/tether"
)

// Driver implements [site.Driver].
type Driver struct {
	site config.Site
	dir  string
	now  func() time.Time
	// ownVolume is set when the pod needs a volume for its workdir, since the settings name no place.
	ownVolume bool

	client atomic.Pointer[client]
	latest atomic.Pointer[survey]
}

// Open returns a site's driver and courier. o has the settings and what couriers share. Relative paths in
// the settings start from dir. It asks nothing of the cluster yet.
func Open(ctx context.Context, o tether.Options, dir string) (site.Site, error) {
	d := &Driver{dir: dir, now: time.Now, ownVolume: o.Site.NodeWorkdir == ""}
	if d.ownVolume {
		o.Site.NodeWorkdir = workdir
	}
	if o.Now != nil {
		d.now = o.Now
	}
	d.site, o.Driver, o.Shell = o.Site, d, d.shell
	courier, err := tether.Open(ctx, o)
	return site.Site{Driver: d, Courier: courier}, err
}

func (d *Driver) connect() (*client, error) {
	if c := d.client.Load(); c != nil {
		return c, nil
	}
	c, err := newClient(d.site, d.dir)
	if err == nil {
		d.client.Store(c)
	}
	return c, err
}

// Cancel implements [site.Driver]. The Job stays listed until its pod has gone.
func (d *Driver) Cancel(ctx context.Context, h model.Handle) error {
	c, err := d.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)}
	if err := c.Resource(jobs).Namespace(c.namespace(h.Cluster)).Delete(ctx, h.ID, options); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the Job %s: %w", h.ID, explain(err))
	}
	return nil
}
