package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/berth/berth/internal/format/yamldoc"
	"github.com/berth/berth/internal/model"
)

// A field ties a key of the file to its place in a Go value. Reading, writing and the suggestions
// for unknown keys all go by the same list of fields, so that they can't drift apart.
type field struct {
	key   string
	value value
	only  []string // the kinds of site that have this key; empty for all
}

// A value is the place of one setting.
type value interface {
	stated() bool
	// decode sets the value from a node that is not null. Its errors begin with the key.
	decode(key string, n *yamldoc.Node) error
	// encode returns the value as YAML, on one line.
	encode() string
}

func (s *Site) fields() []field {
	slurm, lease, delegates := []string{KindSlurm}, []string{KindLease}, []string{KindBerth, KindTES}
	batchAnd := func(kinds ...string) []string { return slices.Concat(BatchKinds, kinds) }
	return []field{
		{key: "name", value: (*textValue)(&s.Name)},
		{key: "kind", value: (*textValue)(&s.Kind)},
		{key: "ssh", value: (*textValue)(&s.SSH), only: batchAnd(KindHost)},
		{key: "ssh_options", value: (*listValue)(&s.SSHOptions), only: batchAnd(KindHost, KindLease)},
		{key: "url", value: (*textValue)(&s.URL), only: delegates},
		{key: "token_file", value: (*textValue)(&s.TokenFile), only: delegates},
		{key: "pin", value: (*textValue)(&s.Pin), only: delegates},
		{key: "storage", value: (*textValue)(&s.Storage), only: []string{KindTES}},
		{key: "open_to", value: (*listValue)(&s.OpenTo)},
		{key: "workdir", value: (*textValue)(&s.Workdir)},
		{key: "shared", value: switchValue{&s.Shared}, only: BatchKinds},
		{key: "node_workdir", value: (*textValue)(&s.NodeWorkdir), only: batchAnd(KindKubernetes)},
		{key: "env", value: (*variablesValue)(&s.Env)},
		{key: "setup", value: (*textValue)(&s.Setup)},
		{key: "paths", value: (*variablesValue)(&s.Paths)},
		{key: "container", value: (*textValue)(&s.Container), only: batchAnd(KindLocal, KindHost, KindLease)},
		{key: "attributes", value: (*attributesValue)(&s.Attributes)},
		{key: "capabilities", value: (*listValue)(&s.Capabilities)},
		{key: "poll", value: (*durationValue)(&s.Poll)},
		{key: "max_idle", value: (*durationValue)(&s.MaxIdle)},
		{key: "max_bids", value: (*countValue)(&s.MaxBids)},
		{key: "queues", value: queuesValue{&s.Queues, &s.Prices}, only: batchAnd(KindKubernetes)},
		{key: "cores", value: (*wholeValue)(&s.Cores), only: []string{KindLocal, KindHost, KindLease, KindTES}},
		{key: "acquire", value: (*textValue)(&s.Acquire), only: lease},
		{key: "release", value: (*textValue)(&s.Release), only: lease},
		{key: "expire", value: (*textValue)(&s.Expire), only: lease},
		{key: "startup", value: (*durationValue)(&s.Startup), only: lease},
		{key: "gpus", value: (*wholeValue)(&s.GPUs), only: lease},
		{key: "kubeconfig", value: (*textValue)(&s.Kubeconfig), only: []string{KindKubernetes}},
		{key: "context", value: (*textValue)(&s.Context), only: []string{KindKubernetes}},
		{key: "image", value: (*textValue)(&s.Image), only: []string{KindKubernetes, KindTES}},
		{key: "pod", value: (*textValue)(&s.Pod), only: []string{KindKubernetes}},
		{key: "drop_options", value: (*listValue)(&s.DropOptions), only: slurm},
		{key: "add_options", value: (*listValue)(&s.AddOptions), only: BatchKinds},
		{key: "plugin_options", value: (*listValue)(&s.PluginOptions), only: slurm},
		{key: "reserve", value: switchValue{&s.Reserve}, only: []string{KindSlurm, KindPBS, KindGridEngine}},
		{key: "security", value: (*wholeValue)(&s.Security)},
		{key: "os", value: (*textValue)(&s.OS)},
		{key: "speed", value: (*speedValue)(&s.Speed)},
		{key: "price", value: (*priceValue)(&s.Price)},
		{key: "penalty", value: penaltyValue{&s.Penalty}},
		{key: "allowance", value: allowanceValue{&s.Allowance}},
	}
}

func queueFields(q *model.Queue) []field {
	return []field{
		{key: "partition", value: (*textValue)(&q.Partition)},
		{key: "account", value: (*textValue)(&q.Account)},
		{key: "qos", value: (*textValue)(&q.QOS)},
	}
}

// decoders returns the fields as the reader takes them.
func decoders(fields []field) (decoders yamldoc.Fields) {
	for _, f := range fields {
		decoders = append(decoders, yamldoc.Key(f.key, f.value.decode))
	}
	return decoders
}

// encodeFields returns "key: value" for each field that is stated.
func encodeFields(fields []field) []string {
	var pairs []string
	for _, f := range fields {
		if f.value.stated() {
			pairs = append(pairs, f.key+": "+f.value.encode())
		}
	}
	return pairs
}

type textValue string

func (v *textValue) stated() bool   { return *v != "" }
func (v *textValue) encode() string { return quote(string(*v)) }

func (v *textValue) decode(key string, n *yamldoc.Node) error {
	return yamldoc.Text((*string)(v))(key, n)
}

type countValue int

func (v *countValue) stated() bool   { return *v != 0 }
func (v *countValue) encode() string { return strconv.Itoa(int(*v)) }

func (v *countValue) decode(key string, n *yamldoc.Node) error {
	return yamldoc.Count((*int)(v), maxCount)(key, n)
}

// wholeValue is a count that may be 0.
type wholeValue int

func (v *wholeValue) stated() bool   { return *v != 0 }
func (v *wholeValue) encode() string { return strconv.Itoa(int(*v)) }

func (v *wholeValue) decode(key string, n *yamldoc.Node) error {
	return yamldoc.Parsed((*int)(v), func(s string) (int, error) {
		if n, err := strconv.Atoi(s); err == nil && n >= 0 && n <= maxCount {
			return n, nil
		}
		return 0, fmt.Errorf("want a whole number from 0 to %d", maxCount)
	})(key, n)
}

type switchValue struct{ on **bool }

func (v switchValue) stated() bool   { return *v.on != nil }
func (v switchValue) encode() string { return strconv.FormatBool(**v.on) }

func (v switchValue) decode(key string, n *yamldoc.Node) error {
	*v.on = new(bool)
	return yamldoc.Bool(*v.on)(key, n)
}

type durationValue time.Duration

func (v *durationValue) stated() bool { return *v != 0 }

func (v *durationValue) encode() string {
	d := time.Duration(*v)
	if d%time.Second != 0 {
		return fmt.Sprintf("%dms", d.Milliseconds()) // FormatDuration would round it
	}
	return model.FormatDuration(d)
}

func (v *durationValue) decode(key string, n *yamldoc.Node) error {
	return yamldoc.PositiveDuration((*time.Duration)(v))(key, n)
}

type listValue []string

func (v *listValue) stated() bool { return len(*v) > 0 }

func (v *listValue) encode() string {
	var items []string
	for _, s := range *v {
		items = append(items, quote(s))
	}
	return flowList(items)
}

func (v *listValue) decode(key string, n *yamldoc.Node) error {
	if n.Shape != yamldoc.List {
		return yamldoc.ErrorAt(n.Line, "%s: want a list with one item for each word, such as [a, b], not %s", key, n)
	}
	for _, item := range n.Items {
		s, err := item.Scalar(key)
		if err != nil {
			return err
		}
		*v = append(*v, s)
	}
	return nil
}

type variablesValue map[string]string

func (v *variablesValue) stated() bool { return len(*v) > 0 }

func (v *variablesValue) encode() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(*v)) {
		pairs = append(pairs, quote(name)+": "+quote((*v)[name]))
	}
	return flowMapping(pairs)
}

func (v *variablesValue) decode(key string, n *yamldoc.Node) error {
	if n.Shape != yamldoc.Mapping {
		return yamldoc.ErrorAt(n.Line, "%s: want names with their values, such as {NAME: value}, not %s", key, n)
	}
	for _, m := range n.Members {
		s, err := m.Value.Scalar(key + ": " + m.Key)
		if err != nil {
			return err
		}
		if *v == nil {
			*v = variablesValue{}
		}
		(*v)[m.Key] = s
	}
	return nil
}

// queuesValue is the queues, with the prices of those that have their own.
type queuesValue struct {
	queues *[]model.Queue
	prices *map[string]model.Price
}

func (v queuesValue) stated() bool { return len(*v.queues) > 0 }

func (v queuesValue) encode() string {
	var items []string
	for _, q := range *v.queues {
		pairs := encodeFields(queueFields(&q))
		if price, own := (*v.prices)[q.String()]; own {
			pairs = append(pairs, "price: "+(*priceValue)(&price).encode())
		}
		items = append(items, flowMapping(pairs))
	}
	return flowList(items)
}

func (v queuesValue) decode(key string, n *yamldoc.Node) error {
	if n.Shape != yamldoc.List {
		return yamldoc.ErrorAt(n.Line, "%s: want a list, such as [batch, {partition: gpu, account: a1}], not %s", key, n)
	}
	for _, item := range n.Items {
		var q model.Queue
		var price model.Price
		var err error
		if item.Shape == yamldoc.Mapping {
			err = decoders(append(queueFields(&q), field{key: "price", value: (*priceValue)(&price)})).Decode(item)
		} else {
			q.Partition, err = item.Scalar(key)
		}
		if err != nil {
			return err
		}
		*v.queues = append(*v.queues, q)
		if m, ok := item.Member("price"); ok && !m.Value.Null { // a price of 0 makes one queue of a site free
			if *v.prices == nil {
				*v.prices = map[string]model.Price{}
			}
			(*v.prices)[q.String()] = price
		}
	}
	return nil
}
