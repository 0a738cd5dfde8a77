package compat

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth/berth/internal/testbed"
)

var update = flag.Bool("update", false, "add what is new to the records; nothing is ever taken from them")

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

// facts are the lines of a record. Each stands alone, so that an addition leaves the others as they are.
type facts []string

func (f *facts) addf(format string, args ...any) {
	*f = append(*f, strings.TrimSpace(fmt.Sprintf(format, args...)))
}

// without returns those that are not among the others, sorted and each once.
func (f facts) without(others facts) facts {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(f))), func(fact string) bool {
		_, found := slices.BinarySearch(others, fact)
		return found
	})
}

func (f facts) String() string { return "\n\t" + strings.Join(f, "\n\t") + "\n" }

// keeps fails the test unless the facts are those of the record with this name.
func keeps(t *testing.T, name string, now facts) {
	t.Helper()
	must(t, compare(filepath.Join("testdata", "records", name+".txt"), now, *update))
}

// compare adds to the record if it may, but only while all that it has still holds.
func compare(path string, now facts, mayAdd bool) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	recorded := facts(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }))
	gone, added := recorded.without(now), now.without(recorded)
	switch {
	case len(gone) > 0:
		err = fmt.Errorf("%s: users rely on this, which was removed or altered:%sPut it back, or if the break is meant, delete those lines by hand", path, gone)
		if len(added) > 0 {
			err = fmt.Errorf("%w. This is new:%s", err, added)
		}
		return err
	case len(added) == 0:
		return nil
	case !mayAdd:
		return fmt.Errorf("%s lacks:%sRecord that with: go test ./internal/compat -update", path, added)
	}
	return os.WriteFile(path, []byte(strings.Join(now.without(nil), "\n")+"\n"), 0o644)
}

func TestAnUpdateOnlyAddsToARecord(t *testing.T) {
	const before = "a\nb int\n"
	for name, c := range map[string]struct {
		now         facts
		update      bool
		says, after string
	}{
		"unchanged":                {facts{"b int", "a"}, false, "", before},
		"added":                    {facts{"a", "b int", "c"}, false, "-update", before},
		"added, and updated":       {facts{"c", "a", "b int"}, true, "", before + "c\n"},
		"removed":                  {facts{"a"}, false, "b int", before},
		"removed, and updated":     {facts{"a"}, true, "b int", before},
		"altered, and updated":     {facts{"a", "b string"}, true, "b int", before},
		"all is gone, and updated": {nil, true, "b int", before},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "record")
			must(t, os.WriteFile(path, []byte(before), 0o600))
			if err := compare(path, c.now, c.update); (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v, want %q", err, c.says)
			}
			if after := string(read(t, path)); after != c.after {
				t.Errorf("the record is %q, want %q", after, c.after)
			}
		})
	}
	if err := compare(filepath.Join(t.TempDir(), "deleted"), facts{"a"}, true); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a record that is missing gave %v", err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}
