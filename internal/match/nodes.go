package match

import "github.com/berth/berth/internal/model"

// confine returns the partition as if it had only the allowed nodes, and the names of its others.
func confine(p *model.Partition, allowed []string) (confined *model.Partition, others []string, why string) {
	may := make(map[string]bool, len(allowed))
	for _, name := range allowed {
		may[name] = true
	}
	confined = new(*p)
	confined.Shapes = nil
	for _, shape := range p.Shapes {
		if len(shape.Names) < shape.Count {
			return nil, nil, "does not show the names of its nodes, so a bid can't be kept to some of them"
		}
		var names []string
		for _, name := range shape.Names {
			if may[name] {
				names = append(names, name)
			} else {
				others = append(others, name)
			}
		}
		if shape.Names, shape.Count = names, len(names); shape.Count > 0 {
			confined.Shapes = append(confined.Shapes, shape)
		}
	}
	if len(confined.Shapes) == 0 {
		return nil, nil, "has none of the nodes that may serve it"
	}
	return confined, others, ""
}
