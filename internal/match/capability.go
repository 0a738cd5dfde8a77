package match

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Matchmaking has two phases. A site that lacks one of a job's properties is ruled out; one that lacks one of its
// wishes only ranks lower.

// usual are the capabilities of any site whose settings declare none of their kind. Those of the kind
// file-access and fault-tolerance are the broker's own doing.
var usual = model.Capabilities(
	"job-type=serial", "job-type=threads", "job-type=openmp", "job-type=mpi", "job-type=mpi+openmp", "job-type=checkpointable",
	"file-access=http", "file-access=https", "file-access=s3", "file-access=file", "fault-tolerance=rescheduling",
)

// Capabilities returns all that a site has: declared, discovered or usual. desc may be nil.
func Capabilities(site *model.Site, desc *model.Description) []string {
	all := append([]string{model.Middleware + "=" + site.Kind}, site.Capabilities...)
	if desc != nil && desc.Peer != nil {
		return model.Capabilities(append(all, desc.Peer.Capabilities...)...)
	}
	for _, c := range usual {
		if has(site, desc, c) {
			all = append(all, c)
		}
	}
	return model.Capabilities(all...)
}

// has reports whether a site has a capability, or of "kind=a|b", either.
func has(site *model.Site, desc *model.Description, wanted string) bool {
	kind, values, _ := strings.Cut(wanted, "=")
	if first, rest, several := strings.Cut(values, "|"); several {
		return has(site, desc, kind+"="+first) || has(site, desc, kind+"="+rest)
	}
	switch {
	case kind == model.Middleware && values == site.Kind, slices.Contains(site.Capabilities, wanted):
		return true
	case desc != nil && desc.Peer != nil:
		return slices.Contains(desc.Peer.Capabilities, wanted)
	}
	return slices.Contains(usual, wanted) && !slices.ContainsFunc(site.Capabilities, func(c string) bool { return strings.HasPrefix(c, wanted[:len(kind)+1]) })
}

func incapable(spec *model.Spec, site *model.Site, desc *model.Description) string {
	for _, property := range spec.Properties {
		if !has(site, desc, property) {
			return "has no " + property + " among its capabilities"
		}
	}
	return ""
}

// Grants reports whether a site has all that a job wishes for.
func Grants(spec *model.Spec, site *model.Site, desc *model.Description) bool {
	return !slices.ContainsFunc(spec.Wishes, func(wish string) bool { return !has(site, desc, wish) })
}

// looping returns why a job may not be handed to a peer, if it may not.
func looping(spec *model.Spec, desc *model.Description) string {
	switch o := spec.Origin; {
	case o == nil || desc.Peer == nil:
	case slices.Contains(o.Route, desc.Peer.Name):
		return "has had the job already"
	case len(o.Route) >= model.MaxHops:
		return fmt.Sprintf("the job has been handed on %d times, which is the most", len(o.Route))
	}
	return ""
}
