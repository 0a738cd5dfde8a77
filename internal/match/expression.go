package match

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/berth/berth/internal/model"
)

// Facts are what an expression may know of a queue.
type Facts struct {
	Site         string   `expr:"site"`
	Kind         string   `expr:"kind"`
	Queue        string   `expr:"queue"`
	OS           string   `expr:"os"`
	Security     int      `expr:"security"`
	Speed        float64  `expr:"speed"`
	Price        float64  `expr:"price"` // of a core-hour
	Nodes        int      `expr:"nodes"`
	Cores        int      `expr:"cores"`
	NodeCores    int      `expr:"node_cores"` // these three are the most that any node has
	NodeMemoryGB float64  `expr:"node_memory_gb"`
	NodeGPUs     int      `expr:"node_gpus"`
	MaxHours     float64  `expr:"max_hours"`
	Preemptible  bool     `expr:"preemptible"`
	Features     []string `expr:"features"`
	GPUTypes     []string `expr:"gpu_types"`
	Capabilities []string `expr:"capabilities"`

	// These change by the minute, so they can't rule a queue out.
	FreeCores   int     `expr:"free_cores"`
	Slowdown    float64 `expr:"slowdown"`
	Reliability float64 `expr:"reliability"`
}

var changing = []string{"free_cores", "slowdown", "reliability"}

// FactNames returns the names that an expression may use.
func FactNames() (names []string) {
	for field := range reflect.TypeFor[Facts]().Fields() {
		names = append(names, field.Tag.Get("expr"))
	}
	return names
}

// Expression is one that has been checked. It has no loops, so it costs no more than it is long.
type Expression struct {
	program *vm.Program
	uses    []string

	mu      sync.Mutex // for what each evaluation uses anew
	machine vm.VM
	facts   Facts
}

const (
	maxExpression = 2000
	maxCompiled   = 1024
)

type source struct {
	text string
	hard bool
}

// compiled remembers expressions, since one job's is asked of every queue, and one user's jobs are alike.
var compiled struct {
	sync.Mutex
	all map[source]*Expression
}

// Compile checks an expression. A hard one must be true or false, and any other may be a number too.
func Compile(text string, hard bool) (*Expression, error) {
	compiled.Lock()
	defer compiled.Unlock()
	if e := compiled.all[source{text, hard}]; e != nil || text == "" {
		return e, nil
	}
	e, err := compile(text, hard)
	if at, ok := errors.AsType[*file.Error](err); ok {
		return nil, fmt.Errorf("at character %d: %s", at.Column+1, at.Message)
	} else if err != nil {
		return nil, err
	}
	if len(compiled.all)%maxCompiled == 0 {
		compiled.all = map[source]*Expression{}
	}
	compiled.all[source{text, hard}] = e
	return e, nil
}

func compile(text string, hard bool) (*Expression, error) {
	if len(text) > maxExpression {
		return nil, fmt.Errorf("want at most %d characters", maxExpression)
	}
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	v := &vetter{hard: hard}
	if ast.Walk(&tree.Node, v); v.err != nil {
		return nil, v.err
	}
	e := &Expression{uses: v.uses}
	if e.program, err = expr.Compile(text, expr.Env(Facts{})); err != nil {
		return nil, err
	}
	switch kind := e.program.Node().Type().Kind(); {
	case kind == reflect.Bool:
	case hard:
		return nil, errors.New("want something that is true or false, such as node_cores >= 64")
	case kind != reflect.Int && kind != reflect.Float64 && kind != reflect.Interface:
		return nil, errors.New("want a number, or something that is true or false")
	}
	return e, nil
}

// vetter admits only what is cheap, and the same each time.
type vetter struct {
	hard bool
	uses []string
	err  error
}

func (v *vetter) Visit(node *ast.Node) {
	refuse := func(format string, args ...any) { v.err = cmp.Or(v.err, fmt.Errorf(format, args...)) }
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if v.uses = append(v.uses, n.Value); !slices.Contains(FactNames(), n.Value) {
			refuse("%.40q is no fact; want text in quotes, or one of %s", n.Value, strings.Join(FactNames(), ", "))
		} else if v.hard && slices.Contains(changing, n.Value) {
			refuse("%s changes by the minute, so give it to --prefer", n.Value)
		}
	case *ast.BuiltinNode:
		if !slices.Contains([]string{"min", "max", "abs", "len"}, n.Name) {
			refuse("the only functions are min, max, abs and len")
		}
	case *ast.BinaryNode:
		if n.Operator == ".." {
			refuse("write a range as a comparison, such as 4 <= cores <= 8")
		}
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.StringNode, *ast.UnaryNode, *ast.ConditionalNode, *ast.ArrayNode:
	default:
		refuse("want only facts, numbers, text, lists and operators")
	}
}

// Now is the facts that change.
type Now struct {
	FreeCores             int
	Slowdown, Reliability float64
}

// Of returns the expression's value for a queue: 1 for true, and 0 for false or for no number.
func (e *Expression) Of(site *model.Site, desc *model.Description, q model.Queue, now Now) float64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.gather(site, desc, q, now)
	switch value, _ := e.machine.Run(e.program, &e.facts); value := value.(type) {
	case bool:
		if value {
			return 1
		}
	case int:
		return bounded(float64(value))
	case float64:
		if !math.IsNaN(value) {
			return bounded(value)
		}
	}
	return 0
}

func bounded(value float64) float64 { return max(min(value, 1e15), -1e15) }

func (e *Expression) gather(site *model.Site, desc *model.Description, q model.Queue, now Now) {
	price, own := model.Price{}, false
	if len(site.Prices) > 0 {
		price, own = site.Prices[q.String()]
	}
	if !own {
		price = site.Price
	}
	f := &e.facts
	*f = Facts{
		Site: site.Name, Kind: site.Kind, Queue: q.Partition, Security: site.Security, Speed: cmp.Or(site.Speed, 1),
		Price: float64(price.CoreHour) / float64(model.One), MaxHours: math.Inf(1), Features: f.Features[:0], GPUTypes: f.GPUTypes[:0],
		FreeCores: now.FreeCores, Slowdown: now.Slowdown, Reliability: now.Reliability,
	}
	if slices.Contains(e.uses, "os") {
		f.OS = ClassOf(site, desc).OS
	}
	if slices.Contains(e.uses, "capabilities") {
		f.Capabilities = Capabilities(site, desc)
	}
	i := slices.IndexFunc(desc.Partitions, func(p model.Partition) bool { return p.Name == q.Partition })
	if i < 0 {
		return
	}
	p := &desc.Partitions[i]
	if f.Preemptible = p.Preemptible; p.MaxTime > 0 {
		f.MaxHours = p.MaxTime.Hours()
	}
	for i := range p.Shapes {
		s := &p.Shapes[i]
		f.Nodes, f.Cores, f.NodeCores = f.Nodes+s.Count, f.Cores+s.Count*s.Cores, max(f.NodeCores, s.Cores)
		f.NodeMemoryGB, f.Features = max(f.NodeMemoryGB, float64(s.Memory)/float64(model.GiB)), append(f.Features, s.Features...)
		if len(s.GPUs) > 0 {
			f.NodeGPUs = max(f.NodeGPUs, s.GPUsOf(""))
			for kind := range s.GPUs {
				f.GPUTypes = append(f.GPUTypes, kind)
			}
		}
	}
}

// Names reports whether an expression goes by what sites and queues are called, which differs between brokers.
func (e *Expression) Names() bool {
	return slices.ContainsFunc(e.uses, func(fact string) bool { return fact == "site" || fact == "kind" || fact == "queue" })
}
