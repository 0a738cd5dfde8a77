package htcondor

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/berth/berth/internal/format/batch"
	"github.com/berth/berth/internal/format/text"
	"github.com/berth/berth/internal/model"
)

// maxItems bounds the items of a file, and the files that it names: each is in the job's script.
const maxItems = 10_000

// globCost is the work that a look through a folder counts for.
const globCost = maxWork / (2 * maxItems)

var (
	queueStart = regexp.MustCompile(`(?i)^queue(?:$|\s+($|[^=\s].*))`)
	queueForm  = regexp.MustCompile(`(?is)^(\d+|\$\([^()]*\))?\s*(?:([\w\s,.]*?)\s*\b(in|from|matching(?:\s+(?:files|dirs|any))?)\b\s*(.*))?$`)
	separator  = regexp.MustCompile(`\s*,\s*|\s+`)
)

// queue reads what follows the word, and adds its tasks.
func (r *reader) queue(s batch.Setting) {
	m := queueForm.FindStringSubmatch(s.Value)
	if m == nil {
		r.failf(s.Line, "want queue, queue 10, or queue NAME in, from or matching a list")
		return
	}
	count, names, items := 1, []string{"item"}, []string{""}
	if m[1] != "" {
		var err error
		if count, err = batch.ParseCount(r.expand(batch.Setting{Value: m[1], Line: s.Line}, nil), 0); err != nil {
			r.failf(s.Line, "queue %s: %v", m[1], err)
		}
	}
	if m[2] != "" {
		names = separator.Split(strings.ToLower(m[2]), -1)
	}
	if m[3] != "" {
		items = r.items(strings.Fields(strings.ToLower(m[3])), batch.Setting{Value: m[4], Line: s.Line})
	}
	if len(r.program.Runs)+len(items) > maxItems || r.tasks+count*len(items) > model.MaxTasks {
		r.failf(s.Line, "want at most %d items and %d jobs; berth run --each-line takes a longer list", maxItems, model.MaxTasks)
	}
	for i := 0; i < len(items) && count > 0 && r.spend(s.Line, stepCost*len(names)); i++ {
		variables := map[string]string{
			"cluster": batch.MarkJob, "clusterid": batch.MarkJob, "process": batch.MarkTask, "procid": batch.MarkTask,
			"step": batch.MarkStep, "row": strconv.Itoa(i), "itemindex": strconv.Itoa(i), "dollar": dollar,
		}
		values := append(separator.Split(items[i], len(names)), make([]string, len(names))...)
		for k, name := range names {
			variables[name] = values[k]
		}
		(&job{r, variables, s.Line, count}).add()
	}
}

// items returns those of a list in brackets, of a file, or the names that match patterns.
func (r *reader) items(how []string, s batch.Setting) (items []string) {
	list, inline := strings.CutPrefix(s.Value, "(")
	if inline {
		list = strings.TrimSuffix(list, ")")
	} else {
		list = r.expand(s, nil)
	}
	switch {
	case strings.HasPrefix(list, "[") && !inline && how[0] != "matching", strings.HasSuffix(list, "|") && !inline:
		r.failf(s.Line, "Berth takes no slice of a list, and runs no command for one: put the items in a file, and queue from that")
		return nil
	case how[0] == "from" && !inline:
		list = r.readList(list, s.Line)
	}
	r.spend(s.Line, len(list))
	for line := range strings.Lines(list) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case how[0] == "from":
			items = append(items, line)
		default:
			items = append(items, slices.DeleteFunc(separator.Split(line, -1), func(item string) bool { return item == "" })...)
		}
	}
	if how[0] == "matching" {
		return r.matching(items, how[len(how)-1], s.Line)
	}
	return items
}

func (r *reader) readList(name string, line int) string {
	file := r.options.Path(name)
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > batch.MaxSize {
		r.failf(line, "queue from %s: want a file of at most %s, by its path from the folder that you submit in", name, model.FormatSize(batch.MaxSize))
		return ""
	}
	data, err := os.ReadFile(file)
	var list string
	if err == nil {
		list, err = text.Decode(name, data)
	}
	if err != nil {
		r.failf(line, "queue from %v", err)
	}
	return list
}

func (r *reader) matching(patterns []string, kind string, line int) (names []string) {
	seen := map[string]bool{}
	for _, pattern := range patterns {
		if !r.spend(line, globCost) {
			return nil
		}
		base, glob := doublestar.SplitPattern(strings.TrimSuffix(pattern, "/"))
		found, err := doublestar.Glob(os.DirFS(r.options.Path(base)), glob)
		if err != nil {
			r.failf(line, "queue matching %s: want a pattern such as *.dat", pattern)
		}
		for _, name := range found {
			name = path.Join(base, name)
			hidden := path.Base(name)[0] == '.' && path.Base(glob)[0] != '.'
			if folder := r.options.IsFolder(name); !seen[name] && !hidden && (kind != "files" || !folder) && (kind != "dirs" || folder) {
				names, seen[name] = append(names, name), true
			}
		}
	}
	return names
}
