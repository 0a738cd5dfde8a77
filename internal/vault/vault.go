// Package vault seals secrets with a key that is kept apart from the database and from its backups.
package vault

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/berth/berth/internal/platform"
)

// minKey is the least length of a key's text.
const minKey = 32

// Vault is the path of a key's file, which is made when it is first needed.
type Vault string

// Derive returns a key for one purpose.
func (v Vault) Derive(purpose string) ([]byte, error) {
	if _, err := os.Stat(string(v)); errors.Is(err, fs.ErrNotExist) {
		if err := v.create(); err != nil {
			return nil, fmt.Errorf("make the key %s: %w", string(v), err)
		}
	}
	return v.derive(purpose)
}

func (v Vault) derive(purpose string) ([]byte, error) {
	text, err := os.ReadFile(string(v))
	if err != nil {
		return nil, err
	}
	key := strings.TrimSpace(string(text))
	if len(key) < minKey {
		return nil, fmt.Errorf("the key %s is too short; want at least %d random characters", string(v), minKey)
	}
	return hkdf.Key(sha256.New, []byte(key), nil, purpose, 32)
}

// create links the file into place, so that of two servers which share it, only one makes it.
func (v Vault) create() error {
	dir := filepath.Dir(string(v))
	f, err := os.CreateTemp(dir, ".key")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.WriteString(rand.Text() + rand.Text() + "\n")
	if err := cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Link(f.Name(), string(v)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return platform.SyncDir(dir)
}

const sealing = "seal"

func newCipher(key []byte, err error) (cipher.AEAD, error) {
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Seal encrypts a secret. It opens only under the same label, and so can't be moved to another record.
func (v Vault) Seal(secret, label string) ([]byte, error) {
	aead, err := newCipher(v.Derive(sealing))
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, []byte(secret), []byte(label)), nil
}

// Open decrypts what was sealed.
func (v Vault) Open(sealed []byte, label string) (string, error) {
	aead, err := newCipher(v.derive(sealing))
	if err != nil {
		return "", err
	}
	secret, err := aead.Open(nil, nil, sealed, []byte(label))
	if err != nil {
		return "", fmt.Errorf("it was sealed with another key than %s", string(v))
	}
	return string(secret), nil
}
