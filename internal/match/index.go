package match

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

// Class is what jobs are sorted into categories by, and sites into clusters. Of a job it is the least
// that will do, and an empty OS is any. Of a site it is what it has, and an empty OS is not known.
type Class struct {
	Security int
	OS       string
	Cores    int
}

// Category returns the class of a job.
func Category(spec *model.Spec) Class {
	return Class{spec.Security, spec.OS, spec.Request.TotalCores()}
}

// ClassOf returns the class of a site, whose description may be nil. Its cores are those of its largest
// partition, and its OS is the declared one, or else the one that all its nodes run.
func ClassOf(site *model.Site, desc *model.Description) Class {
	c := Class{Security: site.Security, OS: site.OS}
	if desc == nil {
		return c
	}
	var systems []string
	for i := range desc.Partitions {
		cores := 0
		for _, shape := range desc.Partitions[i].Shapes {
			if cores += shape.Count * shape.Cores; shape.OS != "" {
				systems = append(systems, strings.ToLower(shape.OS))
			}
		}
		c.Cores = max(c.Cores, cores)
	}
	if systems = slices.Compact(systems); len(systems) == 1 {
		c.OS = cmp.Or(c.OS, systems[0])
	}
	return c
}

// Bars returns why no job of a category may go to a site of this class, or "". Security and the
// operating system are never negotiated.
func (c Class) Bars(category Class) string {
	switch {
	case c.Security < category.Security:
		return fmt.Sprintf("has security level %d, below the %d that was asked for", c.Security, category.Security)
	case category.OS == "" || category.OS == c.OS:
		return ""
	case c.OS == "":
		return "is not known to run " + category.OS + " on all its nodes; if it does, say so with os in config.yaml"
	}
	return fmt.Sprintf("runs %s, not %s", c.OS, category.OS)
}

// Index holds sites in clusters, so that a category of jobs is compared with each cluster once.
type Index struct {
	clusters []siteCluster // from the fewest cores up
	sites    int
	answers  map[Class]*Answer
}

type siteCluster struct {
	Class
	sites []int
}

// Answer is how the sites stand to a category. It names them by their positions in the index.
type Answer struct {
	// Enough lists the exact and plug-in matches, and Smaller the subsume matches, each closest first.
	Enough, Smaller []int
	// Bars has for each site why it is neither, or "".
	Bars []string
}

// maxAnswers bounds the categories that an index remembers.
const maxAnswers = 1024

// NewIndex returns an index of sites with these classes.
func NewIndex(classes []Class) *Index {
	x := &Index{sites: len(classes), answers: map[Class]*Answer{}}
	at := map[Class]int{}
	for site, class := range classes {
		i, known := at[class]
		if !known {
			i, at[class], x.clusters = len(x.clusters), len(x.clusters), append(x.clusters, siteCluster{Class: class})
		}
		x.clusters[i].sites = append(x.clusters[i].sites, site)
	}
	slices.SortStableFunc(x.clusters, func(a, b siteCluster) int {
		return cmp.Or(cmp.Compare(a.Cores, b.Cores), cmp.Compare(a.Security, b.Security))
	})
	return x
}

// Lookup returns the answer for a category, which the caller must not change.
func (x *Index) Lookup(category Class) *Answer {
	if a := x.answers[category]; a != nil {
		return a
	}
	a := &Answer{Bars: make([]string, x.sites)}
	for _, c := range x.clusters {
		switch why := c.Bars(category); {
		case why != "":
			for _, site := range c.sites {
				a.Bars[site] = why
			}
		case c.Cores >= category.Cores:
			a.Enough = append(a.Enough, c.sites...)
		default:
			a.Smaller = slices.Concat(c.sites, a.Smaller)
		}
	}
	if len(x.answers) >= maxAnswers {
		clear(x.answers)
	}
	x.answers[category] = a
	return a
}
