package home

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// maxSocketDir leaves room, in the 104 bytes of a socket's path, for a name and for the 17 characters
// that ssh adds to it.
const maxSocketDir = 70

// Socket returns the path of the broker's socket.
func (h Home) Socket() (string, error) { return h.socket("berth.sock") }

// ControlSocket returns the path of the socket of a shared ssh connection, one for each identity.
func (h Home) ControlSocket(identity string) (string, error) {
	return h.socket(fmt.Sprintf("ssh-%.4x", sha256.Sum256([]byte(identity))))
}

// AgentSocket returns the path of the socket of an ssh agent, one for each identity.
func (h Home) AgentSocket(identity string) (string, error) {
	return h.socket(fmt.Sprintf("key-%.12x", sha256.Sum256([]byte(identity))))
}

// socket returns a path in a folder that only this user can enter, which it makes if need be. That is
// under the state folder, unless the path would be too long or other hosts share it.
func (h Home) socket(name string) (_ string, err error) {
	defer func() { err = h.explainRoom(err) }()
	if err := os.MkdirAll(h.State, 0o700); err != nil {
		return "", err
	}
	dir := filepath.Join(h.State, "run")
	if len(dir) > maxSocketDir || isShared(h.State) {
		state, err := filepath.EvalSymlinks(h.State)
		if err != nil {
			return "", err
		}
		// Not TMPDIR, which differs between a user's shells.
		dir = fmt.Sprintf("/tmp/berth-%d-%.6x", os.Getuid(), sha256.Sum256([]byte(state)))
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !os.IsExist(err) {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || info.Mode().Perm()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return "", fmt.Errorf("%s is not a folder of yours alone, so the broker's socket would not be private; remove it", dir)
	}
	return filepath.Join(dir, name), nil
}
