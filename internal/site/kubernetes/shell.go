package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	gorilla "github.com/gorilla/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/transport/websocket"

	"github.com/berth/berth/internal/model"
)

// shell waits for a bid's pod to run, and starts sh in it.
func (d *Driver) shell(ctx context.Context, bid *model.Bid) (io.ReadWriteCloser, error) {
	c, err := d.connect()
	if err != nil {
		return nil, err
	}
	p, err := d.awaitPod(ctx, c, bid)
	if err == nil {
		var sh *stream
		if sh, err = c.exec(ctx, p); err == nil {
			return sh, nil
		}
	}
	if apierrors.IsForbidden(err) {
		return nil, model.Faultf(model.FaultImpossible, "%v", explain(err))
	}
	return nil, err
}

// awaitPod watches a bid's pod until it runs, and lets it be scheduled once the bid may begin. A pod that
// will not start is reported at once, rather than at the next poll.
func (d *Driver) awaitPod(ctx context.Context, c *client, bid *model.Bid) (*pod, error) {
	api := c.Resource(pods).Namespace(c.namespace(bid.Target.Queue.Partition))
	// It starts from whatever the server has cached: with an old etcd, one from the latest version fails while no pod changes.
	w, err := api.Watch(ctx, metav1.ListOptions{LabelSelector: tagLabel + "=" + bid.Tag, ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	defer w.Stop()
	var p pod
	var begin <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-begin:
			open := fmt.Appendf(nil, `{"spec": {"schedulingGates": [{"$patch": "delete", "name": %q}]}}`, beginGate)
			if _, err := api.Patch(ctx, p.Name, types.StrategicMergePatchType, open, metav1.PatchOptions{}); err != nil {
				return nil, err
			}
		case change, open := <-w.ResultChan():
			if !open || change.Type == watch.Error {
				return nil, errors.New("its pod has not started")
			}
			if p, err = decode[pod](change.Object); err != nil {
				return nil, err
			}
			switch e := podEntry(&p); {
			case e.Phase == model.PhaseEnded || change.Type == watch.Deleted:
				return nil, model.Faultf(model.FaultRefused, "%s", sentence("its pod has ended", e.Reason))
			case e.Hopeless: // the broker takes a bid that has failed for one that has gone
				if err := d.Cancel(ctx, model.Handle{ID: bid.Tag, Cluster: p.Namespace}); err != nil {
					return nil, err
				}
				return nil, model.Faultf(model.FaultImpossible, "%s", e.Reason)
			case e.Phase == model.PhaseRunning:
				return &p, nil
			case begin == nil && slices.Contains(p.Spec.SchedulingGates, gate{beginGate}):
				begin = time.After(bid.Begin.Sub(d.now()))
			}
		}
	}
}

// The channels of an exec, whose number is the first byte of each message.
const (
	stdin = iota
	stdout
)

const (
	// execProtocol is the latest that API servers of all versions speak over a WebSocket.
	execProtocol = "v4.channel.k8s.io"
	// pingInterval keeps proxies from closing a quiet stream.
	pingInterval = 20 * time.Second
)

func (c *client) exec(ctx context.Context, p *pod) (*stream, error) {
	transport, holder, err := websocket.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	address := c.server.JoinPath("api/v1/namespaces", p.Namespace, "pods", p.Name, "exec")
	address.RawQuery = url.Values{"container": {containerName}, "command": {"sh"}, "stdin": {"true"}, "stdout": {"true"}}.Encode()
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	conn, err := websocket.Negotiate(transport, holder, req, execProtocol)
	if failure, ok := errors.AsType[*httpstream.UpgradeFailureError](err); ok {
		return nil, fmt.Errorf("exec in the pod %s: %w", p.Name, failure.Cause)
	} else if err != nil {
		return nil, err
	}
	go func() {
		for conn.WriteControl(gorilla.PingMessage, nil, time.Time{}) == nil {
			time.Sleep(pingInterval)
		}
	}()
	return &stream{conn: conn}, nil
}

// stream is the input and output of a command in a pod.
type stream struct {
	conn    *gorilla.Conn
	unread  []byte
	writing sync.Mutex
}

func (s *stream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		_, message, err := s.conn.ReadMessage()
		if gorilla.IsCloseError(err, gorilla.CloseNormalClosure) {
			return 0, io.EOF
		} else if err != nil {
			return 0, err
		}
		if len(message) > 0 && message[0] == stdout {
			s.unread = message[1:]
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) Write(p []byte) (n int, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	for part := range slices.Chunk(p, 32<<10) {
		if err := s.conn.WriteMessage(gorilla.BinaryMessage, append([]byte{stdin}, part...)); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}

func (s *stream) Close() error { return s.conn.Close() }
