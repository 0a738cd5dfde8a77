package gridengine

import (
	"fmt"

	"github.com/berth/berth/internal/model"
)

// Complexes are a site's names for the resources that have no standard ones. One that is empty is not asked for.
type Complexes struct {
	Memory string // for each slot, such as h_vmem or mem_free
	GPUs   string
}

// Resources returns a request as the values of qsub's -l. Its cores are not among them: more than one are
// the slots of a parallel environment, "-pe NAME r.TotalCores()".
func Resources(r model.Request, names Complexes) []string {
	var all []string
	if r.Time > 0 && r.Time != model.Unlimited {
		all = append(all, "h_rt="+model.FormatHMS(r.Time))
	}
	if total := r.TotalMemory(); total > 0 && names.Memory != "" {
		all = append(all, fmt.Sprintf("%s=%dM", names.Memory, model.CeilDiv(total, int64(r.TotalCores())*model.MiB)))
	}
	if r.GPUs.Count > 0 && names.GPUs != "" {
		all = append(all, fmt.Sprintf("%s=%d", names.GPUs, r.Spread()[0].GPUs))
	}
	return all
}
