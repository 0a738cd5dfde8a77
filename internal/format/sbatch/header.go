package sbatch

import (
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/text"
)

var (
	// oldPrefix is how directives began before there was #SBATCH. sbatch still reads them.
	oldPrefix = regexp.MustCompile(`^#SLURM\s+-`)
	// nearMiss matches what was meant as a directive and is a comment to sbatch. "##SBATCH" and
	// "# SBATCH" are not among them: they are how people switch a directive off.
	nearMiss = regexp.MustCompile(`(?i)^#(!?SBATCH|SBTACH|SBACTH|SABTCH|SBACH|SBATH|SBATC|BATCH)[\s\p{Zs}]*(\p{Pd}|hetjob)`)
)

// A word is one argument of a directive, without its quotes.
type word struct {
	text string
	line int
}

// header returns the words of the directives, with one list for each component of the job, and the
// lines from the first command on.
func (r *reader) header(lines []batch.Line) (parts [][]word, body []batch.Line, err error) {
	parts = [][]word{nil}
	for i, l := range lines {
		args, exact := strings.CutPrefix(l.Text, "#SBATCH")
		switch trimmed := strings.TrimFunc(l.Text, text.IsBlank); {
		case exact:
		case oldPrefix.MatchString(l.Text):
			r.Noticef(l.Number, "#SLURM is read as #SBATCH, but it is obsolete: write #SBATCH")
			args = strings.TrimPrefix(l.Text, "#SLURM")
		case nearMiss.MatchString(trimmed):
			r.Noticef(l.Number, "this line is ignored, as sbatch ignores it: a directive starts with exactly #SBATCH, in the first column")
			continue
		case trimmed == "" || trimmed[0] == '#':
			continue
		default:
			return parts, lines[i:], nil
		}

		words, err := batch.Words(args)
		if err != nil {
			return nil, nil, r.Errorf(l.Number, "%v", err)
		}
		end := slices.IndexFunc(words, func(w string) bool { return w == "" || isSeparator(w) })
		if end < 0 {
			end = len(words)
		}
		for _, w := range words[:end] {
			parts[len(parts)-1] = append(parts[len(parts)-1], word{w, l.Number})
		}
		if end+1 < len(words) {
			r.Noticef(l.Number, "what follows %q on this line is ignored, as sbatch ignores it: give it a line of its own", words[end])
		}
		if end < len(words) && isSeparator(words[end]) {
			r.Refusef(l.Number, "%s: this version does not run heterogeneous jobs: ask for one kind of node, or submit the components as separate jobs", words[end])
			parts = append(parts, nil)
		}
	}
	return parts, nil, nil
}

// isSeparator reports whether w starts the next component of a heterogeneous job.
func isSeparator(w string) bool {
	return strings.EqualFold(w, "hetjob") || strings.EqualFold(w, "packjob")
}
