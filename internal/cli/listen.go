package cli

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/home"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/tether"
)

// The broker's listener on the network.

func listenFlags(flags *pflag.FlagSet, l *config.Listen) {
	flags.StringVar(&l.Address, "listen", "", "also listen on this `HOST:PORT`, for users with tokens and for pilots that share no folder")
	flags.StringVar(&l.URL, "url", "", "the `URL` by which pilots reach that, if it is another")
	flags.StringVar(&l.Cert, "tls-cert", "", "the `FILE` of its certificate; by default the broker makes its own")
	flags.StringVar(&l.Key, "tls-key", "", "the `FILE` of that certificate's key")
}

// listenSettings returns the flags, with config.yaml's settings where there are none.
func listenSettings(h home.Home, flags config.Listen) (l config.Listen, err error) {
	settings, err := config.Load(h.ConfigFile)
	if err != nil {
		return l, err
	}
	l = settings.Listen
	for _, file := range []*string{&l.Cert, &l.Key} {
		if *file = link.Resolve(*file, os.Getenv("HOME")); *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(filepath.Dir(h.ConfigFile), *file)
		}
	}
	l.Cert, l.Key = cmp.Or(flags.Cert, l.Cert), cmp.Or(flags.Key, l.Key)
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

// listenTLS opens the listener on the network, and returns how pilots reach it. It is nil if none is asked for.
func listenTLS(h home.Home, flags config.Listen) (net.Listener, tether.Door, error) {
	var door tether.Door
	l, err := listenSettings(h, flags)
	if err != nil || l.Address == "" {
		return nil, door, err
	}
	var cert tls.Certificate
	if l.Cert == "" {
		cert, err = tether.OwnCertificate(filepath.Join(h.State, "tls.pem"))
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

// networkRoutes is all that is served to the network. Pilots have tokens of their own.
func networkRoutes(tethers *tether.Hub, guarded http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", guarded)
	mux.Handle(tether.Route, tethers.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	return mux
}
