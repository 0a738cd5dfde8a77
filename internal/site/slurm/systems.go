package slurm

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/model"
)

const systemsTimeout = 10 * time.Second

// A system is what a node reports of itself when it registers. sinfo does not show it.
type system struct{ arch, os string }

// addSystems fills in the shapes' Arch and OS from "scontrol show node", and splits a shape whose
// nodes differ in them.
func addSystems(desc *model.Description, nodes string) {
	systems := map[string]system{}
	for _, r := range records(nodes, "NodeName") {
		if r["Arch"] != "" {
			systems[r["NodeName"]] = system{r["Arch"], r["OS"]}
		}
	}
	for i := range desc.Partitions {
		var shapes []model.Shape
		for _, shape := range desc.Partitions[i].Shapes {
			shapes = append(shapes, bySystem(shape, systems)...)
		}
		desc.Partitions[i].Shapes = shapes
	}
}

func bySystem(shape model.Shape, systems map[string]system) (split []model.Shape) {
	first := slices.IndexFunc(shape.Names, func(name string) bool { return systems[name] != system{} })
	if first < 0 {
		return []model.Shape{shape}
	}
	for _, name := range shape.Names {
		s, registered := systems[name]
		if !registered { // it is down or powered off, and most likely as its fellows are
			s = systems[shape.Names[first]]
		}
		i := slices.IndexFunc(split, func(o model.Shape) bool { return s == system{o.Arch, o.OS} })
		if i < 0 {
			i, split = len(split), append(split, shape)
			split[i].Arch, split[i].OS, split[i].Names, split[i].Count = s.arch, s.os, nil, 0
		}
		split[i].Names = append(split[i].Names, name)
		split[i].Count++
	}
	return split
}
