package serve

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/tether"
)

// listenSocket opens the broker's socket. Any that is there is stale, since the caller holds the lock.
func listenSocket(h home.Home) (net.Listener, error) {
	socket, err := h.Socket()
	if err != nil {
		return nil, err
	}
	os.Remove(socket)
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	return listener, os.Chmod(socket, 0o600)
}

// listenSettings returns the flags, with config.yaml's settings where there are none.
func listenSettings(h home.Home, l, flags config.Listen) (_ config.Listen, err error) {
	l.Cert, l.Key = cmp.Or(flags.Cert, h.Resolve(l.Cert)), cmp.Or(flags.Key, h.Resolve(l.Key))
	if flags.Address != "" {
		if l.Address, err = config.ParseAddress(flags.Address); err != nil {
			return l, model.Invalidf("--listen %q: %v", flags.Address, err)
		}
	}
	if flags.URL != "" {
		if l.URL, err = config.ParseURL(flags.URL); err != nil {
			return l, model.Invalidf("--url %q: %v", flags.URL, err)
		}
	}
	switch {
	case l.Address == "" && flags != config.Listen{}:
		return l, model.Invalidf("--url, --tls-cert and --tls-key need --listen")
	case (l.Cert == "") != (l.Key == ""):
		return l, model.Invalidf("a certificate needs its key: give both --tls-cert and --tls-key (tls_cert and tls_key in config.yaml), or neither")
	}
	return l, nil
}

// listenNetwork opens the listener on the network, and returns how pilots reach it. The broker's own
// certificate is kept in dir.
func listenNetwork(l config.Listen, dir string) (_ net.Listener, door tether.Door, err error) {
	var cert tls.Certificate
	if l.Cert == "" {
		cert, err = tether.OwnCertificate(filepath.Join(dir, "tls.pem"))
	} else if cert, err = tls.LoadX509KeyPair(l.Cert, l.Key); err != nil {
		err = model.Invalidf("the certificate %s with the key %s: %v", l.Cert, l.Key, err)
	}
	if err != nil {
		return nil, door, err
	}
	if door.URL, err = l.Advertised(); err != nil {
		return nil, door, err
	}
	door.Pin = tether.Pin(cert.Leaf)
	listener, err := net.Listen("tcp", l.Address)
	if err != nil {
		return nil, door, fmt.Errorf("%w; free that address, or give another to --listen (listen in config.yaml)", err)
	}
	secure := &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}
	if listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		return listenEither(listener, secure), door, nil
	}
	return tls.NewListener(listener, secure), door, nil
}
