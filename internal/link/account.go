package link

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/platform"
)

// Account is a user's own login at a site. Its key stays in this process, which serves it to ssh as an agent.
type Account struct {
	Login, PrivateKey, Certificate string
	Socket                         string // for that agent, in a private folder
	Err                            error  // why it can't be used
}

// route is the settings of ssh that say how to get to a host and how to know it. None says who logs in.
var route = []string{
	"hostname", "port", "addressfamily", "bindaddress", "bindinterface", "proxycommand", "proxyusefdpass", "compression",
	"userknownhostsfile", "globalknownhostsfile", "knownhostscommand", "stricthostkeychecking", "hostkeyalias", "checkhostip",
	"verifyhostkeydns", "revokedhostkeys", "hostkeyalgorithms", "pubkeyacceptedalgorithms", "casignaturealgorithms",
	"kexalgorithms", "ciphers", "macs",
}

// narrow returns a way to the same host that offers the account's key and nothing else. No option of ssh takes
// back a key that a config file names, so the route is read from the config, and the rest of that left out.
// Otherwise a user could name the broker's own login, and get in with the broker's key.
func (s *SSH) narrow(ctx context.Context) (narrowed *SSH, forget func(), err error) {
	if s.As.Err != nil {
		return nil, nil, model.Faultf(model.FaultNeedsLogin, "%v", s.As.Err)
	}
	said, err := s.command(ctx, append([]string{"-G"}, s.args()...)...).Output()
	if err != nil {
		return nil, nil, model.Faultf(model.FaultUnreachable, "can't read the site's settings of ssh: %v", err)
	}
	words := strings.Fields(s.Target)
	narrowed = &SSH{Dir: s.Dir, Target: words[len(words)-1], Options: []string{"-F", os.DevNull, "-l", s.As.Login}}
	set := func(option string) { narrowed.Options = append(narrowed.Options, "-o", option) }
	for line := range strings.Lines(string(said)) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), " "); {
		case name == "host":
			narrowed.Target = value
		case name == "proxyjump":
			set("ProxyCommand=" + s.jump(value))
		case slices.Contains(route, name):
			set(name + " " + value)
		}
	}
	quoted := func(suffix string) string { return `"` + strings.ReplaceAll(s.As.Socket, "%", "%%") + suffix + `"` }
	for _, option := range []string{"PreferredAuthentications=publickey", "IdentitiesOnly=yes", "IdentityAgent=" + quoted(""), "IdentityFile=" + quoted(".pub")} {
		set(option)
	}
	if forget, err = s.As.serve(); err != nil {
		return nil, nil, model.Faultf(model.FaultUnreachable, "can't hand the key to ssh: %v", err)
	}
	return narrowed, forget, nil
}

// jump returns the command that passes through jump hosts, as the broker's own account.
func (s *SSH) jump(hosts string) string {
	argv := []string{"ssh", "-o", "BatchMode=yes"}
	if i := slices.Index(s.args(), "-F"); i >= 0 && i+1 < len(s.args()) {
		argv = append(argv, s.args()[i:i+2]...)
	}
	if i := strings.LastIndex(hosts, ","); i >= 0 {
		argv, hosts = append(argv, "-J", hosts[:i]), hosts[i+1:]
	}
	for i, arg := range argv {
		argv[i] = platform.Quote(arg)
	}
	command := strings.Join(argv, " ") + " " + platform.Quote("ssh://"+strings.TrimPrefix(hosts, "ssh://"))
	return strings.ReplaceAll(command, "%", "%%") + " -W '[%h]:%p'"
}

// serve starts the agent, and writes the public key beside it.
func (a *Account) serve() (stop func(), err error) {
	private, err := ssh.ParseRawPrivateKey([]byte(a.PrivateKey))
	if err != nil {
		return nil, err
	}
	key, keyring := agent.AddedKey{PrivateKey: private}, agent.NewKeyring()
	if a.Certificate != "" {
		if key.Certificate, err = ParseCertificate(a.Certificate); err != nil {
			return nil, err
		}
	}
	if err := keyring.Add(key); err != nil {
		return nil, err
	}
	held, err := keyring.List()
	if err != nil {
		return nil, err
	}
	os.Remove(a.Socket)
	listener, err := net.Listen("unix", a.Socket)
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_ = agent.ServeAgent(keyring, conn) // until ssh hangs up
			}()
		}
	}()
	stop = func() { listener.Close(); os.Remove(a.Socket + ".pub") }
	if err := os.WriteFile(a.Socket+".pub", ssh.MarshalAuthorizedKey(held[0]), 0o600); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// ParseCertificate reads a user's certificate, as OpenSSH writes it.
func ParseCertificate(text string) (*ssh.Certificate, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if cert, ok := key.(*ssh.Certificate); ok && cert.CertType == ssh.UserCert {
		return cert, nil
	}
	return nil, cmp.Or(err, fmt.Errorf("it is no certificate of a user"))
}
