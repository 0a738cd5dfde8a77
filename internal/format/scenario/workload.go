package scenario

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/format/yamldoc"
)

const (
	workloadExample  = "{site: alpha, log: alpha.swf}"
	syntheticExample = "{jobs: 1000, load: 80%}"
)

func (r *reader) workloadFields(w *Workload) yamldoc.Fields {
	return yamldoc.Fields{
		yamldoc.Key("site", yamldoc.Parsed(&w.Home, r.findSite)),
		yamldoc.Key("log", yamldoc.Parsed(&w.Log, r.findLog)),
		yamldoc.Key("cores", yamldoc.Count(&w.Cores, maxCores)),
		yamldoc.Key("synthetic", func(key string, n *yamldoc.Node) error {
			w.Synthetic = &Synthetic{}
			return decodeItem(key, n, yamldoc.Fields{
				yamldoc.Key("jobs", yamldoc.Count(&w.Synthetic.Jobs, maxJobs)),
				yamldoc.Key("load", shareIn(&w.Synthetic.Load, minLoad, maxLoad)),
			}, syntheticExample, "jobs", "load")
		}),
		yamldoc.Key("brokered", shareIn(&w.Brokered, 0, 1)),
		yamldoc.Key("shift", yamldoc.Duration(&w.Shift)),
	}
}

func (r *reader) decodeWorkload(key string, n *yamldoc.Node) error {
	w := Workload{Line: n.Line, Brokered: 1}
	if err := decodeItem(key, n, r.workloadFields(&w), workloadExample, "site"); err != nil {
		return err
	}
	if w.Synthetic != nil {
		r.jobs += w.Synthetic.Jobs
	}
	switch {
	case w.Log == "" && w.Synthetic == nil:
		return yamldoc.ErrorAt(n.Line, `%s: this one has no jobs; add "log: FILE" or "synthetic: %s"`, key, syntheticExample)
	case w.Log != "" && w.Synthetic != nil:
		return yamldoc.ErrorAt(n.LineOf("synthetic"), "synthetic: this workload has a log too; keep one, or make them two workloads")
	case w.Log == "" && w.Cores > 0:
		return yamldoc.ErrorAt(n.LineOf("cores"), "cores: only a log has this, and synthetic jobs take their site's size; move it to the site")
	case r.jobs > maxJobs:
		return yamldoc.ErrorAt(n.LineOf("synthetic"), "synthetic: that makes %d jobs in all; want at most %d", r.jobs, maxJobs)
	}
	r.Workloads = append(r.Workloads, w)
	return nil
}

func (r *reader) findSite(name string) (int, error) {
	names := r.siteNames()
	if i := slices.Index(names, name); i >= 0 {
		return i, nil
	}
	if guess := text.Suggest(name, names); guess != "" {
		return 0, fmt.Errorf("no such site; did you mean %q?", guess)
	}
	return 0, fmt.Errorf(`no such site; add it to "sites:", which lists %s`, strings.Join(names, ", "))
}

// findLog makes a path mean the same from whichever folder the scenario is run.
func (r *reader) findLog(path string) (string, error) {
	switch rest, inHome := strings.CutPrefix(path, "~/"); {
	case path == "":
		return "", errors.New("want the path of a job log")
	case inHome:
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	case filepath.IsAbs(path):
		return path, nil
	}
	// Not filepath.Join, whose tidying of ".." goes wrong when the folder is a symlink.
	dir, _ := filepath.Split(r.File)
	return dir + path, nil
}
