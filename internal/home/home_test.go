package home

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/model"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFind(t *testing.T) {
	type env = map[string]string
	t.Chdir("/")
	usual := Home{ConfigFile: "/me/.config/berth/config.yaml", State: "/me/.local/state/berth"}
	for _, tt := range []struct {
		env  env
		want Home
	}{
		{env{"HOME": "/me"}, usual},
		{env{"HOME": "/me", "XDG_CONFIG_HOME": "relative", "XDG_STATE_HOME": "relative"}, usual},
		{env{"XDG_CONFIG_HOME": "/c", "XDG_STATE_HOME": "/s"}, Home{ConfigFile: "/c/berth/config.yaml", State: "/s/berth"}},
		{env{"BERTH_HOME": "b/", "XDG_STATE_HOME": "/s"}, Home{ConfigFile: "/b/config.yaml", State: "/b"}},
		{env{"XDG_CONFIG_HOME": "/c"}, Home{}},
	} {
		got, err := Find(func(name string) string { return tt.env[name] })
		if _, invalid := errors.AsType[*model.InvalidError](err); got != tt.want || invalid != (tt.want == Home{}) {
			t.Errorf("with %v: got %v, %v; want %v", tt.env, got, err, tt.want)
		}
	}
}

func TestOneBrokerAtATime(t *testing.T) {
	h := Home{State: filepath.Join(t.TempDir(), "new")}
	unlock, err := h.Lock()
	must(t, err)
	_, err = h.Lock()
	if held, ok := errors.AsType[*HeldError](err); !ok || !held.Here || held.PID != os.Getpid() || *held != *h.Holder() {
		t.Errorf("the second lock gave %v", err)
	}

	unlock()
	if held := h.Holder(); held != nil {
		t.Errorf("after unlocking: %v", held)
	}
	unlock, err = h.Lock()
	must(t, err)
	unlock()
}

func pretendShared(t *testing.T, shared bool) {
	t.Helper()
	was := isShared
	isShared = func(string) bool { return shared }
	t.Cleanup(func() { isShared = was })
}

// The lock file holds a name, but this host sees no lock on it.
func TestANameWithoutALock(t *testing.T) {
	here, err := os.Hostname()
	must(t, err)
	for name, tt := range map[string]struct {
		host         string
		age          time.Duration
		shared, held bool
	}{
		"a live broker on another host": {"elsewhere", renewEvery, true, true},
		"a host whose clock is ahead":   {"elsewhere", -5 * time.Minute, true, true},
		"a host that has died":          {"elsewhere", 2 * staleAfter, true, false},
		"a broker that was killed here": {here, 0, true, false},
		"a laptop's earlier name":       {"elsewhere", 0, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			pretendShared(t, tt.shared)
			h := Home{State: t.TempDir()}
			must(t, os.WriteFile(h.lockFile(), []byte(tt.host+" 4242\n"), 0o600))
			must(t, os.Chtimes(h.lockFile(), time.Time{}, time.Now().Add(-tt.age)))
			unlock, err := h.Lock()
			if !tt.held {
				must(t, err)
				unlock()
			} else if err == nil || !strings.Contains(err.Error(), "on elsewhere (pid 4242)") {
				t.Errorf("got %v, want the other broker named", err)
			}
		})
	}
}

func TestASharedHomeHasItsSocketsOnThisHost(t *testing.T) {
	pretendShared(t, true)
	h, alias := Home{State: t.TempDir()}, Home{State: filepath.Join(t.TempDir(), "alias")}
	must(t, os.Symlink(h.State, alias.State))
	socket, err := h.Socket()
	must(t, err)
	defer os.Remove(filepath.Dir(socket))
	if same, err := alias.Socket(); same != socket || strings.HasPrefix(socket, h.State) {
		t.Errorf("the socket is %s, and through a link to the home %s (%v)", socket, same, err)
	}
}
