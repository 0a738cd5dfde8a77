package sbatch

import (
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/text"
)

var (
	// schedulers maps the prefixes of other schedulers' directives to their names.
	schedulers = map[string]string{"#PBS": "PBS", "#$": "Grid Engine", "#BSUB": "LSF"}

	foreignForm = regexp.MustCompile(`^(#PBS|#\$|#BSUB)\s+-[A-Za-z]`)
	foreignSlip = regexp.MustCompile(`^#(?i:PBS|BSUB)\s+-[A-Za-z]`)
)

// checkIgnored tells of the lines that state requirements which Berth will not read. Another
// scheduler's script is an error, because nothing true could be said of what it asks for.
func (r *reader) checkIgnored(lines, body []batch.Line, ignorePBS bool) error {
	header := lines[:len(lines)-len(body)]
	body = batch.WithoutHereDocuments(body) // they may hold the scripts of other jobs
	if i := slices.IndexFunc(body, isDirective); i >= 0 {
		r.Noticef(body[i].Number, "#SBATCH lines from here on are ignored, as sbatch ignores them: move them above the first command, on line %d", body[0].Number)
	}

	forSlurm := slices.ContainsFunc(header, isDirective)
	const remedy = "its requirements would be ignored: state them in #SBATCH lines"
	for _, l := range slices.Concat(header, body) {
		switch m := foreignForm.FindStringSubmatch(l.Text); {
		case m != nil && !forSlurm:
			return r.Errorf(l.Number, "this is a script for another scheduler, %s, and %s", schedulers[m[1]], remedy)
		case m != nil && m[1] != "#$" && !ignorePBS:
			r.Noticef(l.Number, "%s lines are ignored, though sbatch reads some of them: state what they ask for in #SBATCH lines", m[1])
			return nil
		case m == nil && !forSlurm && foreignSlip.MatchString(l.Text):
			r.Noticef(l.Number, "this line is ignored, as its scheduler ignores it: the word that starts a directive is in capitals")
		}
	}
	return nil
}

func isDirective(l batch.Line) bool {
	return strings.HasPrefix(strings.TrimLeftFunc(l.Text, text.IsBlank), "#SBATCH")
}
