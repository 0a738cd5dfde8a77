package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/berth/berth/internal/model"
)

//go:embed negotiation.html
var negotiationSource string

// A plot is the negotiation factor against utilisation, with a curve for each order of asking.
type plot struct {
	Calendar, Resources string
	Curves              []curve
	Across, Up          []tick
}

type curve struct {
	Policy, Points string
	Colour         int // the policy's, in every plot
}

// WriteHTML writes the report as one page, which has no script and loads nothing.
func (r *NegotiationReport) WriteHTML(w io.Writer) error {
	return writePage(w, negotiationSource, struct {
		Title, Conditions string
		Style             template.CSS
		Results           grid
		Plots             []plot
	}{"Orders of asking", r.conditions(), template.CSS(pageStyle), r.grid(), r.plots()})
}

func (r *NegotiationReport) plots() (plots []plot) {
	for left := slices.Clone(r.Results); len(left) > 0; {
		first := left[0]
		alike := func(x NegotiationResult) bool { return x.Calendar == first.Calendar && x.Resources == first.Resources }
		plots = append(plots, plotOf(slices.DeleteFunc(slices.Clone(left), func(x NegotiationResult) bool { return !alike(x) })))
		left = slices.DeleteFunc(left, alike)
	}
	return plots
}

func plotOf(results []NegotiationResult) plot {
	p := plot{Calendar: results[0].Calendar, Resources: counted(results[0].Resources, "resource")}
	most := 0.01
	for _, x := range results {
		for _, at := range x.Curve {
			most = max(most, at.Factor)
		}
	}
	// The least of 1, 2 and 5 times a power of ten that reaches the top in six steps.
	step := math.Pow(10, math.Floor(math.Log10(most/6)))
	for _, by := range []float64{2, 2.5, 2} {
		if 6*step < most {
			step *= by
		}
	}
	steps := math.Ceil(most / step)
	for i := 0.0; i <= steps; i++ {
		p.Up = append(p.Up, tick{hundredths(steps-i, steps), fmt.Sprintf("%.3g", i*step)})
	}
	for at := 0.0; at <= 100; at += 20 {
		p.Across = append(p.Across, tick{at, fmt.Sprintf("%g%%", at)})
	}
	for _, x := range results {
		var points []string
		for _, at := range x.Curve {
			points = append(points, fmt.Sprintf("%g,%g", hundredths(at.Utilisation, 1), hundredths(steps*step-at.Factor, steps*step)))
		}
		p.Curves = append(p.Curves, curve{x.Policy, strings.Join(points, " "), slices.Index(model.Askings, model.Asking(x.Policy))})
	}
	return p
}
