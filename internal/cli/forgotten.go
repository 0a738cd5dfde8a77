package cli

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

var (
	commentLine = regexp.MustCompile(`(?m)^\s*#.*`)
	pathLike    = regexp.MustCompile(`[\pL\pN_./+$-]+`)
)

// mostForgotten keeps the hint to a line.
const mostForgotten = 4

// tellForgotten points at the likeliest cause of a first job's failure: under sbatch it would have seen the files beside it.
func (a *app) tellForgotten(spec client.JobSpec, job client.Job) {
	if job.State != client.Failed || job.Reason != nil || model.FindTag(orZero(job.Dir)) == "" {
		return
	}
	if names := forgotten(os.DirFS("."), spec); len(names) > 0 {
		a.notef("%s ran in a folder of its own at %s; if it reads files from here, add --in %s", job.ID, orZero(job.Site), strings.Join(names, " --in "))
	}
}

// forgotten returns the entries of a folder that a job's text names, and that it neither takes along nor makes.
func forgotten(folder fs.FS, spec client.JobSpec) (names []string) {
	top := func(p string) string {
		name, _, _ := strings.Cut(path.Clean(p), "/")
		return name
	}
	seen := map[string]bool{".": true}
	for _, p := range slices.Concat(spec.Inputs, spec.Outputs) {
		seen[top(p)] = true
	}
	text := commentLine.ReplaceAllString(string(orZero(spec.Script).Content), "") + " " + strings.Join(spec.Command, " ")
	for _, word := range pathLike.FindAllString(text, 10_000) {
		if name := top(word); !seen[name] && len(names) < mostForgotten {
			seen[name] = true
			if _, err := fs.Stat(folder, name); err == nil {
				names = append(names, name)
			}
		}
	}
	return names
}
