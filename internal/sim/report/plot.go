package report

import (
	_ "embed" // for the style sheet
	"html/template"
	"slices"
	"strings"
	"time"
)

//go:embed style.css
var styleSheet string

// Style returns the style sheet of the simulator's page, which a Plot needs.
func Style() template.CSS { return template.CSS(styleSheet) }

const plotTemplate = `<h2>{{.Title}} <span>{{.Unit}}</span></h2>
<svg viewBox="-48 -10 1072 {{.BoxHeight}}" role="img" aria-label="{{.Title}} over time">
{{range .Y}}<line class="grid" x2="1000" y1="{{.At}}" y2="{{.At}}"/><text x="-8" y="{{.At}}" dy="4" text-anchor="end">{{.Label}}</text>
{{end}}{{range .X}}<line class="grid" x1="{{.At}}" x2="{{.At}}" y2="{{$.Height}}"/><text x="{{.At}}" y="{{$.Height}}" dy="16" text-anchor="middle">{{.Label}}</text>
{{end}}{{range .Lines}}<polyline class="run{{.Run}}" points="{{.Path}}"/>
{{end}}</svg>
`

// Plot draws one chart for another page. The series have a value for each step, and the classes run0, run1 and so on.
func Plot(title, unit string, leastTop float64, step time.Duration, series ...[]float64) (template.HTML, error) {
	parsed, err := template.New("plot").Parse(plotTemplate)
	if err != nil {
		return "", err
	}
	for _, values := range series {
		leastTop = max(leastTop, slices.Max(values))
	}
	var drawn strings.Builder
	err = parsed.Execute(&drawn, struct {
		chart
		X []tick
	}{newChart(title, unit, 110, leastTop, series, mean), timeTicks(len(series[0]) * int(step/time.Minute))})
	return template.HTML(drawn.String()), err
}
