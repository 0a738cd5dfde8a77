package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/format/yamldoc"
)

// Listen is where the broker listens on the network. With no Address it does not.
type Listen struct {
	Address string
	URL     string // by which others reach it; empty to go by Address
	// Cert and Key are files. With neither, the broker has its own.
	Cert, Key string
}

func (l *Listen) fields() yamldoc.Fields {
	return yamldoc.Fields{
		yamldoc.Key("listen", yamldoc.Parsed(&l.Address, ParseAddress)),
		yamldoc.Key("url", yamldoc.Parsed(&l.URL, ParseURL)),
		yamldoc.Key("tls_cert", yamldoc.Text(&l.Cert)),
		yamldoc.Key("tls_key", yamldoc.Text(&l.Key)),
	}
}

// ParseAddress checks an address to listen on. Its port must be stated, since waiting bids have it.
func ParseAddress(s string) (string, error) {
	_, port, err := net.SplitHostPort(s)
	if n, _ := strconv.ParseUint(port, 10, 32); err != nil || n == 0 || n > 65535 {
		return "", errors.New(`want an address and a port, such as 10.0.0.5:7443, or ":7443" for all of this machine's addresses`)
	}
	return s, nil
}

// ParseURL checks the URL of a broker, and returns it without a last slash.
func ParseURL(s string) (string, error) {
	u, err := url.Parse(s)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(s, "?#") {
		return "", errors.New("want the broker's address as the compute nodes reach it, such as https://desk.example.org:7443")
	}
	return strings.TrimRight(u.String(), "/"), nil
}

// Advertised returns the URL, or else the one that follows from the address.
func (l Listen) Advertised() (string, error) {
	if l.URL != "" {
		return l.URL, nil
	}
	host, port, err := net.SplitHostPort(l.Address)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		host, err = os.Hostname()
	}
	if err != nil {
		return "", fmt.Errorf("name the broker: %w; set url in config.yaml", err)
	}
	return "https://" + net.JoinHostPort(host, port), nil
}
