package link

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// writeProgram writes the headers of a program that has one segment.
func writeProgram(t *testing.T, path string, segment elf.ProgType) {
	t.Helper()
	header := elf.Header64{Version: uint32(elf.EV_CURRENT), Phoff: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01") // 64 bits, little-endian
	data, err := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{header, elf.Prog64{Type: uint32(segment)}})
	if err := errors.Join(err, os.WriteFile(path, data, 0o700)); err != nil {
		t.Fatal(err)
	}
}

// A node's C library may be older than this machine's.
func TestAStaticBuildIsPreferred(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux can the running program be sent")
	}
	const static, dynamic = elf.PT_LOAD, elf.PT_INTERP
	beside := "berth-linux-" + runtime.GOARCH
	for _, tt := range []struct {
		installed    map[string]elf.ProgType
		want, advice string
	}{
		{map[string]elf.ProgType{"berth": static, beside: static}, "berth", "the workdir"},
		{map[string]elf.ProgType{"berth": dynamic, beside: static}, beside, "the workdir"},
		{map[string]elf.ProgType{"berth": dynamic}, "berth", "put " + beside + " beside berth"},
	} {
		dir := t.TempDir()
		for name, segment := range tt.installed {
			writeProgram(t, filepath.Join(dir, name), segment)
		}
		all, err := FindBinaries(filepath.Join(dir, "berth"), "").All()
		if err != nil || len(all) != 1 {
			t.Fatalf("with %v: got %v, %v", tt.installed, all, err)
		}
		if got := all[0]; filepath.Base(got.Source) != tt.want || !strings.Contains(got.Advice(), tt.advice) {
			t.Errorf("with %v: got %s, and the advice %q", tt.installed, got.Source, got.Advice())
		}
	}
}
