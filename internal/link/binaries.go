package link

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/berth/berth/internal/relay"
)

// machines holds Go's name for each architecture, by what uname -m prints on Linux.
var machines = []struct{ uname, arch string }{
	{"x86_64", "amd64"}, {"aarch64", "arm64"}, {"ppc64le", "ppc64le"}, {"riscv64", "riscv64"},
}

// Binary is a build of berth that can be sent to a site.
type Binary struct {
	relay.Blob
	Machine string // as uname -m prints it
	Source  string // its path here
	Static  bool
	arch    string
	file    *os.File // kept open, so that an upgrade can't change it under its hash
}

// Open returns its content.
func (b *Binary) Open() *io.SectionReader { return io.NewSectionReader(b.file, 0, b.Size) }

// Advice says what to do about a binary that does not run at a site.
func (b *Binary) Advice() string {
	if b.Static {
		return "the workdir must allow programs to run"
	}
	return "this build needs this machine's C library, so " + buildAdvice(b.arch)
}

func buildAdvice(arch string) string {
	return fmt.Sprintf("put berth-linux-%s beside berth: CGO_ENABLED=0 GOOS=linux GOARCH=%[1]s go build -o berth-linux-%[1]s ./cmd/berth", arch)
}

// Binaries is the builds of berth that this installation has for Linux: the running program if it is
// static, and berth-linux-<arch> beside it.
type Binaries struct {
	Self    string // the running program
	Version string
	all     func() ([]*Binary, error)
}

// FindBinaries returns the builds that go with the program at self. They are read when first needed.
func FindBinaries(self, version string) *Binaries {
	return &Binaries{Self: self, Version: version, all: sync.OnceValues(func() ([]*Binary, error) {
		var all []*Binary
		for _, m := range machines {
			b, err := choose(self, m.arch)
			if err != nil {
				return nil, err
			}
			if b != nil {
				b.Machine, b.arch = m.uname, m.arch
				all = append(all, b)
			}
		}
		return all, nil
	})}
}

// All returns one build for each architecture that there is one for.
func (bs *Binaries) All() ([]*Binary, error) { return bs.all() }

// For returns the build for a host whose "uname -sm" printed this.
func (bs *Binaries) For(uname string) (*Binary, error) {
	all, err := bs.all()
	if err != nil {
		return nil, err
	}
	machine, linux := strings.CutPrefix(uname, "Linux ")
	if i := slices.IndexFunc(all, func(b *Binary) bool { return b.Machine == machine }); i >= 0 && linux {
		return all[i], nil
	}
	for _, m := range machines {
		if m.uname == machine && linux {
			return nil, fmt.Errorf("no build of berth for %s; %s", uname, buildAdvice(m.arch))
		}
	}
	return nil, fmt.Errorf("berth's relay and pilot run on Linux, not on %s", uname)
}

// Missing returns what to do about each architecture that there is no build for, by its uname -m.
func (bs *Binaries) Missing() map[string]string {
	advice := map[string]string{}
	for _, m := range machines {
		if _, err := bs.For("Linux " + m.uname); err != nil {
			advice[m.uname] = err.Error()
		}
	}
	return advice
}

// choose returns the best build for an architecture, or nil. A dynamically linked program is the
// last resort: it runs only where the C library is no older than here.
func choose(self, arch string) (*Binary, error) {
	var own *Binary
	if runtime.GOOS == "linux" && runtime.GOARCH == arch {
		var err error
		if own, err = load(self); err != nil || own.Static {
			return own, err
		}
	}
	beside, err := load(filepath.Join(filepath.Dir(self), "berth-linux-"+arch))
	if os.IsNotExist(err) {
		return own, nil
	}
	return beside, err
}

func load(source string) (*Binary, error) {
	f, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	program, err := elf.NewFile(f)
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s is no Linux program: %w", source, err)
	}
	h := sha256.New()
	size, err := io.Copy(h, f)
	if err != nil {
		f.Close()
		return nil, err
	}
	hash := hex.EncodeToString(h.Sum(nil))
	return &Binary{
		Blob:   relay.Blob{Path: path.Join("bin", hash[:16], "berth"), Hash: hash, Size: size},
		Source: source, file: f,
		Static: !slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }),
	}, nil
}
