package intake

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/berth/berth/client"
	"github.com/berth/berth/internal/model"
)

// Handed returns the spec of a job that a peer hands over, with its inputs in dir.
func Handed(sent json.RawMessage, dir string, strategy model.Strategy) (*model.Spec, error) {
	var theirs model.Spec
	if err := json.Unmarshal(sent, &theirs); err != nil {
		return nil, model.Invalidf("spec: %v", err)
	}
	spec := theirs.ForPeer()
	spec.SubmitDir, spec.Inputs, spec.Outputs, spec.Origin = dir, theirs.Inputs, theirs.Outputs, theirs.Origin
	switch o, w := spec.Origin, spec.Window; {
	case o == nil || o.Global == "" || len(o.Global) > 100 || len(o.Route) == 0 || len(o.Route) > model.MaxHops:
		return nil, model.Invalidf("spec: want an origin, with a global id and a route of 1 to %d brokers", model.MaxHops)
	case len(spec.Command) == 0 || slices.Contains(spec.Command[:1], ""):
		return nil, model.Invalidf("spec: nothing to run")
	case w.Timed() && (spec.Limit() == 0 || w.Latest.Before(w.Earliest)), spec.Budget != nil && (spec.Limit() == 0 || *spec.Budget < 0):
		return nil, model.Invalidf("spec: a window and a budget each need a time limit, and must not be backwards")
	case spec.Confidence < 0 || spec.Confidence >= 1:
		return nil, model.Invalidf("spec: want a confidence between 0 and 1")
	case w.Timed():
		spec.Confidence = cmp.Or(spec.Confidence, strategy.Confidence)
	}
	return spec, cmp.Or(validate(spec, client.JobSpec{}), validateFiles(spec, true), checkCriteria(spec))
}
