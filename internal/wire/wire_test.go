package wire

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/berth/berth/internal/model"
)

var grant = Grant{
	ID: 7, Name: "two\nlines", Time: time.Hour, Warning: new(time.Duration(0)),
	Command: Command{Argv: []string{"echo", "", "é \"$x\"\r\n"}, Dir: "/a b", Env: []string{"K=V"}},
	Layout:  &model.Request{Tasks: 2},
}

func TestMessagesAreReadBackOneByOne(t *testing.T) {
	line := Encode(grant)
	got, n, err := Decode[Grant](slices.Concat(line, Encode(Grant{ID: 8})))
	if diff := cmp.Diff(grant, got); diff != "" || n != len(line) || err != nil {
		t.Errorf("read %d of %d bytes: %v\n%s", n, len(line), err, diff)
	}
}

func TestNoPartOfAMessageIsAccepted(t *testing.T) {
	line := Encode(grant)
	for n := range line {
		hole := slices.Clone(line)
		hole[n] = 0 // as NFS shows a block that has not arrived
		for _, data := range [][]byte{line[:n], hole} {
			if _, read, err := Decode[Grant](data); !errors.Is(err, ErrPartial) || read != 0 {
				t.Fatalf("%q: read %d bytes: %v", data, read, err)
			}
		}
	}
}

func TestAChangedBitIsNoticed(t *testing.T) {
	line := Encode(grant)
	for bit := range 8 * len(line) {
		damaged := slices.Clone(line)
		damaged[bit/8] ^= 1 << (bit % 8)
		if _, _, err := Decode[Grant](damaged); err == nil {
			t.Fatalf("%q was accepted", damaged)
		}
	}
}

func framed(version int, body string) []byte {
	return fmt.Appendf(nil, "%d %08x %s\n", version, crc32.ChecksumIEEE([]byte(body)), body)
}

// A pilot may wait in a queue for weeks, and then meet a broker that has been upgraded.
func TestVersionOneStaysReadable(t *testing.T) {
	got, _, err := Decode[model.Record](framed(1, `{"life":"k3vq","seq":4,"at":"2027-01-05T10:00:00Z","kind":"ended",`+
		`"grant":7,"run":1,"result":{"cause":"requeued","exit_code":3,"continues":true},"unheard_of":1}`))
	want := model.Record{
		Life: "k3vq", Seq: 4, At: time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC), Kind: model.RecordEnded,
		Grant: 7, Run: 1, Result: &model.Result{Cause: model.CauseRequeued, ExitCode: 3, Continues: true},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestAWholeMessageThatIsNotUnderstoodIsNotWaitedFor(t *testing.T) {
	for want, line := range map[string][]byte{
		"newer berth":    framed(Version+1, `{"count":1}`),
		"not understood": framed(Version, `{"count":"one"}`),
	} {
		if _, _, err := Decode[Beat](line); err == nil || errors.Is(err, ErrPartial) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Encode(grant))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, n, err := Decode[Grant](data); err == nil && n != bytes.IndexByte(data, '\n')+1 {
			t.Errorf("read %d bytes of %q", n, data)
		}
	})
}
