package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/berth/berth/internal/allow"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/model"
)

// send makes one try at a letter. One for a subscriber who has left the settings counts as sent.
func (p *Post) send(ctx context.Context, l model.Letter) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	settings := p.Settings()
	var subscriber config.Subscriber
	if l.Sender == "" {
		i := slices.IndexFunc(settings.Notify, func(s config.Subscriber) bool { return s.Target == l.Target })
		if i < 0 {
			return nil
		}
		subscriber = settings.Notify[i]
	}
	if address, ok := strings.CutPrefix(l.Target, model.MailTo); ok {
		return p.mail(ctx, settings.SMTP, address, l)
	}
	if command, ok := strings.CutPrefix(subscriber.Target, model.Exec); ok {
		return p.run(ctx, command, l)
	}
	return p.hook(ctx, subscriber.SecretFile, l)
}

func (p *Post) run(ctx context.Context, command string, l model.Letter) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Dir, cmd.Stdin = filepath.Dir(p.Home.ConfigFile), strings.NewReader(l.Body+"\n")
	cmd.Env = append(os.Environ(), "BERTH_MESSAGE="+strings.ReplaceAll(l.Subject, "\x00", ""))
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if said, err := cmd.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%w: %.200s", err, bytes.TrimSpace(said))
	}
	return nil
}

// secretPrefix, and the headers of a webhook, are those of the Standard Webhooks specification.
const secretPrefix = "whsec_"

// Secret returns what an owner's webhooks are signed with.
func (p *Post) Secret(owner string) (string, error) {
	key, err := p.Vault.Derive("webhooks of " + owner)
	return secretPrefix + base64.StdEncoding.EncodeToString(key), err
}

var hooks = &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second}

func (p *Post) hook(ctx context.Context, secretFile string, l model.Letter) (err error) {
	policy, owner, secret := allow.Anything, model.LocalUser, ""
	if l.Sender != "" {
		policy, owner = p.Policy(l.Sender), l.Sender
	}
	if secretFile == "" {
		secret, err = p.Secret(owner)
	} else {
		secret, err = p.readSecret(secretFile)
	}
	if err != nil {
		return err
	}
	key := []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, secretPrefix); ok {
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return fmt.Errorf("%s: want base64 after %s", secretFile, secretPrefix)
		}
	}
	now, mac := strconv.FormatInt(time.Now().Unix(), 10), hmac.New(sha256.New, key)
	mac.Write([]byte(l.ID + "." + now + "." + l.Body))

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.Target, strings.NewReader(l.Body))
	if err != nil {
		return errors.New("its URL can't be read")
	}
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"berth"},
		"Webhook-Id": {l.ID}, "Webhook-Timestamp": {now}, "Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	answer, err := (&http.Client{Transport: policy.Transport(hooks), CheckRedirect: stay}).Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the URL
	}
	if answer.Body.Close(); answer.StatusCode >= http.StatusMultipleChoices {
		return errors.New("it answered " + answer.Status)
	}
	return nil
}

func (p *Post) readSecret(file string) (string, error) {
	text, err := os.ReadFile(p.Home.Resolve(file))
	return strings.TrimSpace(string(text)), err
}
