package server_test

import (
	"strings"
	"testing"

	"github.com/berth/berth/client"
)

func TestAnArraysOutputIsReadFromAnyOffset(t *testing.T) {
	b := newBroker(t)
	for _, tasks := range []int{1, 2} { // with two, each task of the array has a pilot of its own
		spec := b.shell(`echo "task $0"; echo $BERTH_TASK_ID`)
		lines, err := b.SendLines(t.Context(), "lines", strings.NewReader("a\n\nb\nc"))
		must(t, err)
		spec.Lines, spec.Tasks = lines.ID, tasks
		id := b.submit(t, spec)
		read := func(opts client.LogOptions) string {
			var text strings.Builder
			must(t, second(b.Logs(t.Context(), id, &text, opts)))
			return text.String()
		}

		all := read(client.LogOptions{Follow: true})
		if len(all) != 27 || !strings.Contains(all, "task b\n2\n") {
			t.Fatalf("the output is %q", all)
		}
		for offset := range len(all) + 1 {
			if got := read(client.LogOptions{Offset: int64(offset)}); got != all[offset:] {
				t.Errorf("from %d on, got %q of %q", offset, got, all)
			}
		}
		if got := read(client.LogOptions{Task: new(3), Offset: 5}); got != "c\n3\n" {
			t.Errorf("the end of task 3 is %q", got)
		}
	}
}

func TestLinesOutlastARefusalAndMustHaveBeenSent(t *testing.T) {
	b := newBroker(t)
	lines, err := b.SendLines(t.Context(), "lines", strings.NewReader("a\n"))
	must(t, err)
	spec := b.shell("true")
	for _, id := range []string{"../berth.db", "ABC-1"} {
		spec.Lines = id
		if _, err := b.Submit(t.Context(), spec); err == nil || !strings.Contains(err.Error(), "send them again") {
			t.Errorf("lines %s: got %v", id, err)
		}
	}
	spec.Lines, spec.After = lines.ID, []string{"j99"}
	if _, err := b.Submit(t.Context(), spec); err == nil {
		t.Error("it comes after a job that there is not")
	}
	spec.After = nil
	if job := b.wait(t, b.submit(t, spec)); job.Tasks[client.Succeeded] != 1 {
		t.Errorf("got %+v", job)
	}
}
