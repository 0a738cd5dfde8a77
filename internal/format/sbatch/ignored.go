package sbatch

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// schedulers maps the prefixes of other schedulers' directives to their names.
	schedulers = map[string]string{"#PBS": "PBS", "#$": "Grid Engine", "#BSUB": "LSF"}

	foreignForm = regexp.MustCompile(`^(#PBS|#\$|#BSUB)\s+-[A-Za-z]`)
	condorForm  = regexp.MustCompile(`(?i)^\s*(executable|universe)\s+=`)
)

// checkIgnored tells of the lines that state requirements which Berth will not read. Another
// scheduler's script is an error, because nothing true could be said of what it asks for.
func (r *reader) checkIgnored(lines, body []line, ignorePBS bool) error {
	header := lines[:len(lines)-len(body)]
	body = withoutHereDocuments(body) // they may hold the scripts of other jobs
	if i := slices.IndexFunc(body, isDirective); i >= 0 {
		r.noticef(body[i].number, "#SBATCH lines from here on are ignored, as sbatch ignores them: move them above the first command, on line %d", body[0].number)
	}

	forSlurm := slices.ContainsFunc(header, isDirective)
	const remedy = "its requirements would be ignored: state them in #SBATCH lines"
	for _, l := range slices.Concat(header, body) {
		switch m := foreignForm.FindStringSubmatch(l.text); {
		case m != nil && !forSlurm:
			return r.errorf(l.number, "this is a script for another scheduler, %s, and %s", schedulers[m[1]], remedy)
		case m != nil && m[1] != "#$" && !ignorePBS:
			r.noticef(l.number, "%s lines are ignored, though sbatch reads some of them: state what they ask for in #SBATCH lines", m[1])
			return nil
		case !forSlurm && !strings.HasPrefix(lines[0].text, "#!") && condorForm.MatchString(l.text):
			return r.errorf(l.number, "this is a submit file for another scheduler, HTCondor, and %s of a shell script", remedy)
		}
	}
	return nil
}

func isDirective(l line) bool {
	return strings.HasPrefix(strings.TrimLeftFunc(l.text, isBlank), "#SBATCH")
}
