package config

import (
	"strings"

	"github.com/berth/berth/internal/model"
)

// Identity is a credential that has been unsealed.
type Identity struct {
	Login, PrivateKey, Certificate string
	Token                          string
	Err                            error // why it could not be
}

// String keeps the secrets out of any message.
func (id *Identity) String() string { return "a credential" }

// Key tells the site from its seats.
func (s Site) Key() string { return s.Seat.At(s.Name) }

// TakesKey reports whether a user's own way into the site is a key of ssh.
func (s Site) TakesKey() bool { return s.SSH != "" }

// TakesToken reports whether that is a bearer token.
func (s Site) TakesToken() bool { return s.Kind == KindKubernetes || s.Delegate() }

// Seated returns the site as the owner of a credential has it. A workdir outside the home folder is the
// broker's own, and so is not theirs.
func (s Site) Seated(c *model.Credential, id *Identity) Site {
	if s.Seat, s.Identity = c.Seat(), id; c.Workdir != "" || !strings.HasPrefix(s.Workdir, "~") {
		s.Workdir = c.Workdir
	}
	return s
}
