package output

import (
	_ "embed" // for the page's template
	"html/template"
	"io"
	"slices"

	"github.com/trimtab-go/trimtab/internal/scan"
	"github.com/trimtab-go/trimtab/internal/scan/past"
	"github.com/trimtab-go/trimtab/internal/sim/report"
)

// mostCharts bounds the page's size. The table has every workload.
const mostCharts = 12

//go:embed page.html
var pageTemplate string

type page struct {
	*view
	Style                   template.CSS
	Bars                    []bar
	Charts, WorkloadsCharts []template.HTML
}

// bar is a figure's place in a waterfall, in percent of the width.
type bar struct {
	figure
	Left, Width float64
}

// HTML writes one page that needs no other file, no script and no network.
func HTML(out io.Writer, r *scan.Result) error {
	parsed, err := template.New("page").Funcs(template.FuncMap{"details": details}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	p := page{view: viewOf(r), Style: report.Style()}
	if p.Bars = waterfall(p.Figures); r.History != nil {
		if err := p.draw(); err != nil {
			return err
		}
	}
	return parsed.Execute(out, p)
}

func waterfall(figures []figure) (bars []bar) {
	level, top := 0.0, 0.01
	for _, f := range figures {
		b := bar{figure: f, Width: f.Dollars}
		if f.Part {
			b.Left, b.Width, level = min(level, level-f.Dollars), max(f.Dollars, -f.Dollars), level-f.Dollars
		} else {
			level = f.Dollars
		}
		bars, top = append(bars, b), max(top, level)
	}
	for i := range bars {
		bars[i].Left, bars[i].Width = 100*bars[i].Left/top, 100*bars[i].Width/top
	}
	return bars
}

func (p *page) draw() (err error) {
	add := func(to *[]template.HTML, title, unit string, leastTop float64, proposed, current []float64) {
		if err == nil {
			var chart template.HTML
			chart, err = report.Plot(title, unit, leastTop, past.Step, proposed, current)
			*to = append(*to, chart)
		}
	}
	add(&p.Charts, "Nodes", "billed, of any type", 6, p.Proposed.Nodes, p.Current.Nodes)
	add(&p.Charts, "Cost", "dollars an hour, before the monthly cap", 0.06, p.Proposed.Hourly, p.Current.Hourly)
	for _, r := range p.Rows {
		if len(p.WorkloadsCharts) < mostCharts && !slices.Equal(r.Proposed.Replicas, r.Current.Replicas) {
			add(&p.WorkloadsCharts, r.Title, "replicas, for "+r.Plan, 6, r.Proposed.Replicas, r.Current.Replicas)
		}
	}
	return err
}
