package relay

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth/berth/internal/platform"
)

const (
	loginTimeout = 45 * time.Second
	envBegin     = "\x00berth-env\x00"
	envEnd       = "\x00berth-end\x00"
	selfVariable = "BERTH_RELAY"
)

// LoginEnv returns the environment that the user would have after logging in here. ssh runs commands
// without the login profile, which is often what puts the scheduler and "module" within reach.
//
// It has the login shell, whichever that is, run this program with args, which must call [PrintEnv].
// If the profile never gets that far, the session's own environment is returned with the error.
func LoginEnv(args ...string) (platform.Env, error) {
	own := platform.Env(os.Environ())
	self, err := os.Executable()
	if err != nil {
		return own, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), loginTimeout)
	defer cancel()

	shell := cmp.Or(own.Get("SHELL"), "/bin/sh")
	// A dash before its name is the one way to ask for a login shell that every shell knows, and
	// this line means the same in sh, csh and fish.
	cmd := detached(ctx, shell, "-c", fmt.Sprintf(`exec "$%s" %s`, selfVariable, strings.Join(args, " ")))
	cmd.Args[0] = "-" + filepath.Base(shell)
	var out bytes.Buffer
	cmd.Env, cmd.Stdout = own.With(selfVariable+"="+self), &out
	err = cmd.Run()

	_, printed, _ := strings.Cut(out.String(), envBegin)
	printed, _, whole := strings.Cut(printed, envEnd)
	if !whole {
		return own, fmt.Errorf("the login shell %s did not finish its profile (%w)", shell, cmp.Or(err, io.EOF))
	}
	return platform.Env(strings.Split(printed, "\x00")).Without(selfVariable + "="), nil
}

// PrintEnv writes this process's environment for [LoginEnv] to find among the banners.
func PrintEnv(w io.Writer) error {
	_, err := io.WriteString(w, envBegin+strings.Join(os.Environ(), "\x00")+envEnd)
	return err
}
