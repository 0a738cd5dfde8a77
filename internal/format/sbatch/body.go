package sbatch

import (
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/batch"
)

// The body is only skimmed, for a few hints. A shell parser would not serve: it need not be shell.
var (
	requeueCall = regexp.MustCompile(`(?i)\bscontrol["'}),]*(?:\s+-\S+(?:\s+[^-\s]\S*)?)*\s+["']?requeue(?:hold)?\b`)
	controlCall = regexp.MustCompile(`(?:^|[\s/("'` + "`" + `])scontrol["'}),]*\s`)
	printing    = regexp.MustCompile(`^(?:echo|printf)\s[^(` + "`]*$")

	// preamble is what may come before the name of a command.
	preamble  = regexp.MustCompile(`^(?:(?:then|else|do|time|exec|nohup|env|\w+=(?:"[^"]*"|'[^']*'|[^\s"'(` + "`" + `]*))\s+|[{(]\s*)*`)
	srunCall  = regexp.MustCompile(`^(?:[^\s=]*/)?srun(?:$|\s+[^\s=(])`)
	srunProbe = regexp.MustCompile(`\b(?:command\s+-[vV]|which|type(?:\s+-\w+)?|hash|-[xef])\s+"?(?:\S*/)?srun\b`)
	slurmTest = regexp.MustCompile(`^(?:if|elif|case|test|\[\[?)\s.*\bSLURM_`)
	cleanExit = regexp.MustCompile(`^(?:(?:then|else|\{)\s+)?(?:exec\s+[^\s\d<>]|exit(?:\s+(?:0|\$\?))?$)`)
)

// requeuesItself reports whether the body calls "scontrol requeue", perhaps from a trap's string.
func requeuesItself(body []batch.Line) bool { return calls(body, requeueCall) }

func callsScontrol(body []batch.Line) bool { return calls(body, controlCall) }

func calls(body []batch.Line, call *regexp.Regexp) bool {
	return slices.ContainsFunc(commandLines(body), func(commands []string) bool {
		return slices.ContainsFunc(commands, func(c string) bool {
			return call.MatchString(c) && !printing.MatchString(withoutPreamble(c))
		})
	})
}

// callsSrun reports whether the body runs srun with no sign that it could do without.
func callsSrun(body []batch.Line) bool {
	depth := 0      // of if and case statements
	tested := false // whether a SLURM_ variable has been tested, so that a branch may depend on it
	for _, commands := range commandLines(batch.WithoutHereDocuments(body)) {
		testedHere := false
		for _, c := range commands {
			bare := withoutPreamble(c)
			chosen := testedHere || tested && depth > 0
			switch {
			case srunCall.MatchString(bare):
				if !chosen {
					return true
				}
			case srunProbe.MatchString(c), chosen && cleanExit.MatchString(c):
				return false
			case slurmTest.MatchString(bare):
				tested, testedHere = true, true
			}
			switch keyword, _, _ := strings.Cut(bare, " "); keyword {
			case "if", "case":
				depth++
			case "fi", "esac":
				depth, testedHere = max(depth-1, 0), false
			}
		}
	}
	return false
}

func withoutPreamble(command string) string {
	return command[len(preamble.FindString(command)):]
}

// commandLines returns the commands of each line, with continued lines joined.
func commandLines(body []batch.Line) [][]string {
	var all [][]string
	var joined strings.Builder
	for _, l := range body {
		if strings.HasPrefix(strings.TrimSpace(l.Text), "#") {
			continue
		}
		start, continued := strings.CutSuffix(l.Text, `\`)
		joined.WriteString(start)
		if !continued {
			all = append(all, splitCommands(joined.String()))
			joined.Reset()
		}
	}
	return all
}

// splitCommands cuts a line of shell at its operators, and drops its comment.
func splitCommands(s string) []string {
	var commands []string
	var quote byte
	start := 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && quote != '\'':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '#' && (i == start || s[i-1] == ' ' || s[i-1] == '\t'):
			s = s[:i]
		case c == ';' || c == '&' || c == '|':
			commands, start = append(commands, strings.TrimSpace(s[start:i])), i+1
		}
	}
	return append(commands, strings.TrimSpace(s[start:]))
}
