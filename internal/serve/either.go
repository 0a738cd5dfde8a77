package serve

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"time"
)

// eitherListener takes both TLS and plain HTTP on one loopback port: pilots always speak the first.
type eitherListener struct {
	net.Listener
	config *tls.Config
	ready  chan net.Conn
	closed chan struct{}
}

func listenEither(inner net.Listener, config *tls.Config) net.Listener {
	l := &eitherListener{inner, config, make(chan net.Conn), make(chan struct{})}
	go func() {
		defer close(l.closed)
		for {
			conn, err := inner.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(50 * time.Millisecond) // out of descriptors, which passes
			default:
				go l.sort(conn)
			}
		}
	}()
	return l
}

// sort tells the two apart by their first byte.
func (l *eitherListener) sort(conn net.Conn) {
	const tlsHandshake = 0x16
	reader := bufio.NewReaderSize(conn, 16)
	_ = conn.SetReadDeadline(time.Now().Add(20 * time.Second))
	first, err := reader.Peek(1)
	if err != nil || conn.SetReadDeadline(time.Time{}) != nil {
		conn.Close()
		return
	}
	var sorted net.Conn = peekedConn{conn, reader}
	if first[0] == tlsHandshake {
		sorted = tls.Server(sorted, l.config)
	}
	select {
	case l.ready <- sorted:
	case <-l.closed:
		conn.Close()
	}
}

func (l *eitherListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.ready:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// CloseWrite lets the server refuse a large body without the refusal being lost to a reset.
func (c peekedConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
