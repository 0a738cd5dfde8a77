package platform

import (
	"fmt"
	"slices"
	"testing"
)

func TestOnlyUntouchedPagesOfTheProgramAreShed(t *testing.T) {
	entry := func(span, mode, file string, anonymous, swap int) string {
		return fmt.Sprintf("%s %s 00000000 fe:00 7    %s\nRss: 64 kB\nAnonymous: %d kB\nSwap: %d kB\nVmFlags: rd\n", span, mode, file, anonymous, swap)
	}
	const program = "/my tools/berth"
	smaps := entry("1000-2000", "r-xp", program, 0, 0) + entry("2000-3000", "r--p", program, 4, 0) + entry("3000-4000", "r--p", program, 0, 4) +
		entry("4000-5000", "rw-p", program, 0, 0) + entry("5000-6000", "r--s", "/berth.db", 0, 0) + entry("6000-7000", "r--p", program, 0, 0)
	if got, want := cleanMappings(smaps, program), []mapping{{0x1000, 0x2000}, {0x6000, 0x7000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}
