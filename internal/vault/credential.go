package vault

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/config"
	"github.com/berth/berth/internal/link"
	"github.com/berth/berth/internal/model"
)

// loginForm can't be taken for an option, and means nothing to a shell.
var loginForm = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}$`)

func label(c *model.Credential) string { return c.Seat().At(c.Site) }

// Admit checks a credential for a site, and seals it. Its errors quote no secret.
func (v Vault) Admit(owner string, in client.NewCredential, site config.Site, now time.Time) (c *model.Credential, err error) {
	c = &model.Credential{
		Owner: owner, Site: in.Site, Name: cmp.Or(in.Name, model.DefaultCredential),
		Login: in.Login, Workdir: in.Workdir, AddedAt: now, ExpiresAt: in.ExpiresAt,
	}
	secret := strings.TrimSpace(in.Token)
	switch {
	case !model.PlainName(c.Name):
		return nil, model.Invalidf("--name %.80q: %s", c.Name, model.WantPlainName)
	case site.TakesKey() && secret == "":
		secret, err = admitKey(c, in)
	case site.TakesKey():
		err = model.Invalidf("%s is reached by ssh, so it takes a key and no token", in.Site)
	case !site.TakesToken():
		err = model.Invalidf("%s runs jobs as the broker's own account, so it takes no credentials; its operator can open it to you with open_to", in.Site)
	case secret == "" || in.Login+in.PrivateKey+in.Certificate+in.Workdir != "":
		err = model.Invalidf("%s takes a bearer token and nothing else; give --token-file", in.Site)
	case strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }):
		err = model.Invalidf("the token is not one word of ASCII; want the token alone")
	}
	if err != nil {
		return nil, err
	}
	if c.Expired(now) {
		return nil, model.Invalidf("the credential expired at %s; get a new one", c.ExpiresAt.Format(time.RFC3339))
	}
	c.Sealed, err = v.Seal(secret, label(c))
	return c, err
}

// admitKey returns the private key, which it makes if there is none.
func admitKey(c *model.Credential, in client.NewCredential) (private string, err error) {
	switch dir := c.Workdir; {
	case !loginForm.MatchString(c.Login):
		return "", model.Invalidf("--login %.80q: want the name of your account at %s", c.Login, c.Site)
	case dir != "" && !path.IsAbs(dir) && !strings.HasPrefix(dir, "~/"), strings.ContainsFunc(dir, unicode.IsControl):
		return "", model.Invalidf("--workdir %.200q: want an absolute path, or one that starts with ~/", dir)
	}
	if private = strings.ReplaceAll(in.PrivateKey, "\r\n", "\n"); private == "" {
		_, key, _ := ed25519.GenerateKey(nil) // it fails only with its source of randomness
		block, err := ssh.MarshalPrivateKey(key, "")
		if err != nil {
			return "", err
		}
		private = string(pem.EncodeToMemory(block))
	}
	signer, err := ssh.ParsePrivateKey([]byte(private))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return "", model.Invalidf("the key has a passphrase; leave --key out to have the broker make a key for this alone")
	} else if err != nil {
		return "", model.Invalidf("the key can't be read; want a private key as ssh-keygen writes it, and not the .pub file")
	}
	c.PublicKey = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	if c.Certificate = strings.TrimSpace(in.Certificate); c.Certificate == "" {
		return private, nil
	}
	cert, err := link.ParseCertificate(c.Certificate)
	if err != nil || !bytes.Equal(cert.Key.Marshal(), signer.PublicKey().Marshal()) {
		return "", model.Invalidf("the certificate is not that of the key; want the file that ends in -cert.pub")
	}
	const farFuture = 1 << 37 // beyond what a time can be written as
	if until := time.Unix(int64(min(cert.ValidBefore, farFuture)), 0); cert.ValidBefore < farFuture && (c.ExpiresAt.IsZero() || until.Before(c.ExpiresAt)) {
		c.ExpiresAt = until
	}
	return private, nil
}

// Unseal returns what a credential logs in with, or in its Err why that can't be had.
func (v Vault) Unseal(c *model.Credential) (*config.Identity, error) {
	secret, err := v.Open(c.Sealed, label(c))
	switch {
	case err != nil:
		return &config.Identity{Err: errSealed}, fmt.Errorf("the credential %s: %w", label(c), err)
	case c.Login == "":
		return &config.Identity{Token: secret}, nil
	}
	return &config.Identity{Login: c.Login, PrivateKey: secret, Certificate: c.Certificate}, nil
}

var errSealed = errors.New("this server lacks the key that the credential was sealed with")
