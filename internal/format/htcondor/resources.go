package htcondor

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Resources returns the commands of a submit file that ask for what a request has on its fullest node.
func Resources(r model.Request) []model.Directive {
	node := r.Spread()[0]
	all := []model.Directive{{Name: "request_cpus", Value: strconv.Itoa(node.Cores)}}
	if node.Memory > 0 {
		all = append(all, model.Directive{Name: "request_memory", Value: fmt.Sprintf("%dMB", model.CeilDiv(node.Memory, model.MiB))})
	}
	if node.GPUs > 0 {
		all = append(all, model.Directive{Name: "request_gpus", Value: strconv.Itoa(node.GPUs)})
	}
	return all
}

var macroStart = regexp.MustCompile(`\$(\w*\()`)

// Literal keeps condor_submit from finding macros in a value, which must be of one line. There is no way
// to write "$$(".
func Literal(s string) string { return macroStart.ReplaceAllString(s, "$$(DOLLAR)$1") }

// Quote writes words, each of one line, as the value of "arguments", or NAME=VALUE pairs as that of "environment".
func Quote(words []string) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		if w == "" || strings.ContainsAny(w, " \t'") {
			w = "'" + strings.ReplaceAll(w, "'", "''") + "'"
		}
		quoted[i] = Literal(strings.ReplaceAll(w, `"`, `""`))
	}
	return `"` + strings.Join(quoted, " ") + `"`
}
