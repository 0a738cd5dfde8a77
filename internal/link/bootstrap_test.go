package link

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestOnlyAWholeBinaryIsKept(t *testing.T) {
	program := "#!/bin/sh\necho 1.0; exit\n" + strings.Repeat("\x00\xff\n", 1<<20)
	for name, argv := range map[string][]string{"sh": {"sh"}, "busybox": {"busybox", "sh"}} {
		for sent, want := range map[int]string{len(program): "ready 1.0", len(program) - 1: "failed"} {
			t.Run(name+"/"+want, func(t *testing.T) {
				if _, err := exec.LookPath(argv[0]); err != nil {
					t.Skip("install busybox-static")
				}
				dir, cmd := t.TempDir(), exec.Command(argv[0], argv[1:]...)
				in, _ := cmd.StdinPipe()
				out, _ := cmd.StdoutPipe()
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				defer cmd.Wait() //nolint:errcheck // its answers are what counts
				defer in.Close()

				s := &shell{in: in, out: bufio.NewReader(out), stall: time.NewTimer(stallTimeout), mark: "mark"}
				script := "say() { echo mark \"$1\"; }\n" + fmt.Sprintf(startScript, dir, "bin/berth", len(program), "relay")
				if answer, err := s.ask(script); answer != "send" {
					t.Fatalf("got %q, %v", answer, err)
				}
				if _, _ = io.WriteString(s, program[:sent]); sent < len(program) {
					in.Close()
				}
				if answer, err := s.ask(""); answer != want {
					t.Errorf("got %q, %v", answer, err)
				}
				kept, _ := filepath.Glob(filepath.Join(dir, "bin", "*"))
				stored, _ := os.ReadFile(filepath.Join(dir, "bin", "berth"))
				if whole := sent == len(program); whole != (string(stored) == program) || !whole && len(kept) > 0 {
					t.Errorf("it kept %v, with %d bytes of %d", kept, len(stored), len(program))
				}
			})
		}
	}
}
