// Package chart draws the command's figures as PNG files. Every axis has a label, the legend is below the data, and
// series differ in dash and marker as well as in colour.
package chart

import (
	"bytes"
	"fmt"
	"image/color"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// Lengths are in points.
const (
	margin      = 10
	lineHeight  = 15
	panelHeight = 270
	dotsPerInch = 144
)

// A Figure is a row of panels above one legend. Series of the same name have the same style in all panels.
type Figure struct {
	Title, Caption string
	Panels         []Panel
}

// PNG draws the figure.
func (f Figure) PNG() ([]byte, error) {
	var legend legend
	plots := make([]*plot.Plot, len(f.Panels))
	for i, panel := range f.Panels {
		var err error
		if plots[i], err = panel.newPlot(&legend); err != nil {
			return nil, fmt.Errorf("drawing %q: %w", f.Title, err)
		}
	}
	width := vg.Length(max(500, 360*len(plots)))
	legendHeight := legend.computeHeight(width)
	return renderPage(f.Title, f.Caption, width, panelHeight+legendHeight, func(c draw.Canvas) {
		tiles := draw.Tiles{Rows: 1, Cols: len(plots), PadX: 2 * margin, PadRight: margin}
		for i, tile := range plot.Align([][]*plot.Plot{plots}, tiles, draw.Crop(c, 0, 0, legendHeight, 0))[0] {
			plots[i].Draw(tile)
		}
		legend.draw(draw.Crop(c, 0, 0, 0, -panelHeight))
	})
}

// renderPage encodes a PNG with a body of the given size between a title and a caption.
func renderPage(title, caption string, width, height vg.Length, body func(draw.Canvas)) ([]byte, error) {
	heading, plain := newTextStyle(13), newTextStyle(10)
	lines := wrapText(caption, plain, width)
	above, below := vg.Length(lineHeight+margin), vg.Length(len(lines)*lineHeight)
	img := vgimg.NewWith(vgimg.UseWH(width+2*margin, above+height+below+2*margin), vgimg.UseDPI(dotsPerInch))
	c := draw.Crop(draw.New(img), margin, -margin, margin, -margin)
	c.FillText(heading, vg.Point{X: c.Min.X, Y: c.Max.Y}, title)
	body(draw.Crop(c, 0, 0, below, -above))
	for i, line := range lines {
		c.FillText(plain, vg.Point{X: c.Min.X, Y: c.Min.Y + below - vg.Length(i*lineHeight) - margin/2}, line)
	}
	var out bytes.Buffer
	_, err := vgimg.PngCanvas{Canvas: img}.WriteTo(&out)
	return out.Bytes(), err
}

// newTextStyle returns a plain-text style, anchored at the top left corner.
func newTextStyle(size vg.Length) text.Style {
	return text.Style{
		Color:   color.Black,
		Font:    font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		YAlign:  draw.YTop,
		Handler: text.Plain{Fonts: font.DefaultCache},
	}
}

func wrapText(paragraph string, style text.Style, width vg.Length) []string {
	var lines []string
	for word := range strings.FieldsSeq(paragraph) {
		if last := len(lines) - 1; last >= 0 && style.Width(lines[last]+" "+word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
