package link

import (
	"bufio"
	"errors"
	"io"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
)

// Fed returns a link that never connects by itself. While it has no connection from Feed, calls fail for
// that reason.
func Fed(why string) *Link {
	l := New("", nil, nil)
	l.adrift = model.Faultf(model.FaultUnreachable, "%s", why)
	return l
}

// Feed gives the link a connection, and closes the one that it had.
func (l *Link) Feed(conn *relay.Conn, info relay.Info) {
	a := &attempt{done: make(chan struct{}), conn: conn, info: info}
	close(a.done)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.attempt != nil {
		go l.attempt.conn.Close()
	}
	l.attempt = a
}

// Bootstrap has the sh at the far end of a stream store berth under workdir, and turn into
// "berth COMMAND WORKDIR". It returns what that prints. A host where berth can't be made to run is a refusal.
func Bootstrap(sh io.ReadWriteCloser, command, workdir string, binaries *Binaries) (io.Reader, error) {
	s := &shell{in: sh, out: bufio.NewReader(sh), stall: time.AfterFunc(stallTimeout, func() { sh.Close() })}
	defer s.stall.Stop()
	err := s.startRelay(command, workdir, binaries)
	if _, ours := errors.AsType[*setupError](err); ours {
		err = model.Faultf(model.FaultRefused, "%v", err)
	}
	return s.out, err
}
