package link

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/berth/berth/internal/model"
	"github.com/berth/berth/internal/relay"
)

// SSH is how to call ssh for one site. Using the system's keeps the user's config, jump hosts, agents
// and Kerberos working.
type SSH struct {
	Target  string   // as the user would give it to ssh
	Options []string // more arguments
	Dir     string   // where relative paths in those start
	// Control is the socket of the shared connection that "berth site login" opens.
	Control string
	// As, if it is set, is the only account and key that are tried.
	As *Account
}

// args returns ssh's arguments. The first value of an option wins, so Berth's own come first.
func (s *SSH) args(options ...string) []string {
	var args []string
	for _, option := range options {
		args = append(args, "-o", option)
	}
	return slices.Concat(args, s.Options, strings.Fields(s.Target))
}

func (s *SSH) controlPath() string {
	return `ControlPath="` + strings.ReplaceAll(s.Control, "%", "%%") + `"`
}

func (s *SSH) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "ssh", args...)
	cmd.Dir = s.Dir
	return cmd
}

// Login returns the command that lets a person log in, and leaves the connection open in the
// background for the broker to use.
func (s *SSH) Login(ctx context.Context) *exec.Cmd {
	args := s.args("ControlMaster=yes", s.controlPath(), "ControlPersist=yes", "ClearAllForwardings=yes",
		"RemoteCommand=none", "ServerAliveInterval=15")
	return s.command(ctx, slices.Concat([]string{"-T", "-n"}, args, []string{"true"})...)
}

// LoggedIn reports whether the connection that Login opened is still there. It uses no network.
func (s *SSH) LoggedIn(ctx context.Context) bool { return s.control(ctx, "check") }

// Logout closes the connection that Login opened, if there is one.
func (s *SSH) Logout(ctx context.Context) {
	s.control(ctx, "exit")
	os.Remove(s.Control)
}

func (s *SSH) control(ctx context.Context, verb string) bool {
	if _, err := os.Stat(s.Control); err != nil {
		return false
	}
	return s.command(ctx, append([]string{"-O", verb}, s.args(s.controlPath())...)...).Run() == nil
}

// connect starts a session and the relay in it. The session ends with ctx.
func (s *SSH) connect(ctx context.Context, workdir string, binaries *Binaries) (*relay.Conn, relay.Info, error) {
	options := []string{
		"BatchMode=yes", "ControlMaster=no", "ClearAllForwardings=yes", "RemoteCommand=none", "ForwardX11=no",
		"ConnectTimeout=20", "ServerAliveInterval=15",
	}
	if _, err := os.Stat(s.Control); err == nil {
		options = append(options, s.controlPath())
	}
	if s.As != nil {
		narrowed, forget, err := s.narrow(ctx)
		if err != nil {
			return nil, relay.Info{}, err
		}
		defer forget() // the key is needed only to log in
		s = narrowed
	}
	ctx, hangUp := context.WithCancel(ctx)
	// The command means the same to every login shell, and all else goes through its input.
	cmd := s.command(ctx, slices.Concat([]string{"-T"}, s.args(options...), []string{"exec /bin/sh"})...)
	// BatchMode does not reach the ssh of a jump host, so leave it no terminal or dialog to ask on.
	cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = time.Second
	stderr := &tail{}
	cmd.Stderr = stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		hangUp()
		return nil, relay.Info{}, model.Faultf(model.FaultUnreachable, "can't run ssh: %v", err)
	}
	// A shared connection holds the pipes too, so ending ssh alone would not end a read or a write.
	context.AfterFunc(ctx, func() { stdin.Close(); stdout.Close() })

	shell := &shell{in: stdin, out: bufio.NewReader(stdout), stall: time.AfterFunc(stallTimeout, hangUp)}
	defer shell.stall.Stop()
	var conn *relay.Conn
	var info relay.Info
	err := shell.startRelay("relay", workdir, binaries)
	if err == nil {
		conn, err = relay.Connect(shell.out, closer{stdin, hangUp})
	}
	if err == nil {
		info, err = relay.Hello.Call(ctx, conn, false)
	}
	if err == nil {
		go cmd.Wait() //nolint:errcheck // the end of the session shows in its calls
		return conn, info, nil
	}

	stalled := ctx.Err() != nil
	stdin.Close()
	time.AfterFunc(2*time.Second, hangUp) // let it finish saying why
	_ = cmd.Wait()
	return nil, info, diagnose(err, stderr.String(), cmd.ProcessState.ExitCode(), stalled)
}

// denied matches what ssh prints when only a person can get further.
var denied = regexp.MustCompile(`Permission denied \(|Permission denied, please|Host key verification failed|Too many authentication failures|password (has expired|change required)`)

// sshFailed is the exit code of ssh's own failures.
const sshFailed = 255

func diagnose(err error, stderr string, code int, stalled bool) error {
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(stderr, "\r", "")), "\n")
	if i := slices.IndexFunc(lines, denied.MatchString); i >= 0 && code == sshFailed {
		return model.Faultf(model.FaultNeedsLogin, "%s", lines[i])
	}
	said := strings.Join(lines[max(len(lines)-2, 0):], "; ")
	switch _, ours := errors.AsType[*setupError](err); {
	case stalled:
		err = fmt.Errorf("ssh made no progress in %s", model.FormatDuration(stallTimeout))
	case !ours && said != "":
		return model.Faultf(model.FaultUnreachable, "%s", said)
	case !ours:
		err = errors.New("the ssh session ended early")
	}
	return model.Faultf(model.FaultUnreachable, "%s", strings.TrimSuffix(err.Error()+": "+said, ": "))
}

// closer is ssh's input, and ends ssh when it is closed.
type closer struct {
	io.Writer
	hangUp func()
}

func (c closer) Close() error {
	c.hangUp()
	return nil
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(len(t.data)-4096, 0):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}
