package chart

import (
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
)

// A Panel is one pair of axes.
type Panel struct {
	Title, X, Y string
	LogY        bool // Points that are not positive are then omitted.
	Surface     *Surface
	Series      []Series
}

// A Series is a named set of points.
type Series struct {
	Name   string
	Points plotter.XYs
	Kind   Kind
}

// Kind is how a series is drawn.
type Kind int

// The kinds of series.
const (
	Line    Kind = iota // a line with a few markers along it
	Scatter             // large markers alone
	Shaded              // a grey area down to zero
)

// Add appends a point.
func (s *Series) Add(x, y float64) { s.Points = append(s.Points, plotter.XY{X: x, Y: y}) }

func (p Panel) newPlot(legend *legend) (*plot.Plot, error) {
	out := plot.New()
	out.Title.Text, out.X.Label.Text, out.Y.Label.Text = p.Title, p.X, p.Y
	font := newTextStyle(10).Font
	out.Title.TextStyle.Font = font
	for _, axis := range []*plot.Axis{&out.X, &out.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = font, font
		axis.Label.Padding, axis.Tick.Marker = margin/2, plot.TickerFunc(computeLinearTicks)
	}
	if p.Surface != nil {
		out.Add(p.Surface.newContours())
	} else {
		grid := plotter.NewGrid()
		grid.Horizontal.Color, grid.Vertical.Color = color.Gray{Y: 235}, color.Gray{Y: 235}
		out.Add(grid)
	}
	for _, s := range p.Series {
		if p.LogY {
			s.Points = toLog10(s.Points)
		}
		if len(s.Points) == 0 {
			continue
		}
		if err := s.addTo(out, legend); err != nil {
			return nil, err
		}
	}
	if p.LogY {
		out.Y.Min, out.Y.Max = math.Floor(out.Y.Min), math.Floor(out.Y.Max)+1
		out.Y.Tick.Marker = plot.TickerFunc(computeLogTicks)
	} else if p.Surface == nil && out.Y.Min < out.Y.Max {
		out.Y.Max += 0.03 * (out.Y.Max - out.Y.Min)
	}
	return out, nil
}

func (s Series) addTo(p *plot.Plot, legend *legend) error {
	line, markers, err := plotter.NewLinePoints(s.Points)
	if err != nil {
		return err
	}
	if s.Kind == Shaded {
		line.Width, line.FillColor = 0, color.Gray{Y: 215}
		p.Add(line)
		legend.add(s.Name, line)
		return nil
	}
	style := legend.getStyle(s.Name)
	line.LineStyle = draw.LineStyle{Color: style.colour, Width: 1.4, Dashes: style.dashes}
	markers.GlyphStyle = draw.GlyphStyle{Color: style.colour, Radius: 3, Shape: style.marker}
	if s.Kind == Scatter {
		markers.Color, markers.Radius = color.Black, 5
		p.Add(markers)
		legend.add(s.Name, markers)
		return nil
	}
	markers.XYs = selectMarkers(s.Points, style.markerPhase)
	p.Add(line, markers)
	legend.add(s.Name, line, markers)
	return nil
}

// selectMarkers returns about ten points. Series that coincide have different phases, so that their markers do not
// overlap.
func selectMarkers(points plotter.XYs, phase float64) (selected plotter.XYs) {
	stride := max(1, len(points)/10)
	for i := int(phase * float64(stride)); i < len(points); i += stride {
		selected = append(selected, points[i])
	}
	return selected
}

func toLog10(points plotter.XYs) (selected plotter.XYs) {
	for _, p := range points {
		if p.Y > 0 {
			selected = append(selected, plotter.XY{X: p.X, Y: math.Log10(p.Y)})
		}
	}
	return selected
}
