package chart

import (
	"image/color"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A seriesStyle distinguishes a series from the others, with or without colour.
type seriesStyle struct {
	colour      color.Color
	dashes      []vg.Length
	marker      draw.GlyphDrawer
	markerPhase float64
}

// The colours are from Okabe and Ito's palette for colour-blind readers.
var seriesStyles = []seriesStyle{
	{color.Black, nil, draw.RingGlyph{}, 0},
	{color.RGBA{0xd5, 0x5e, 0x00, 0xff}, []vg.Length{6, 2}, draw.PyramidGlyph{}, 0.5},
	{color.RGBA{0x00, 0x72, 0xb2, 0xff}, []vg.Length{1.5, 1.5}, draw.SquareGlyph{}, 0.25},
	{color.RGBA{0x00, 0x9e, 0x73, 0xff}, []vg.Length{6, 2, 1.5, 2}, draw.CrossGlyph{}, 0.75},
	{color.RGBA{0xcc, 0x79, 0xa7, 0xff}, []vg.Length{3, 3}, draw.CircleGlyph{}, 0.375},
	{color.RGBA{0xe6, 0x9f, 0x00, 0xff}, []vg.Length{10, 3}, draw.PlusGlyph{}, 0.875},
}

const thumbnailWidth = 32

// A legend assigns styles by series name, and lists the series in rows.
type legend struct {
	styledNames []string
	entries     []legendEntry
}

type legendEntry struct {
	name       string
	thumbnails []plot.Thumbnailer
}

func (l *legend) getStyle(name string) seriesStyle {
	if !slices.Contains(l.styledNames, name) {
		l.styledNames = append(l.styledNames, name)
	}
	return seriesStyles[slices.Index(l.styledNames, name)%len(seriesStyles)]
}

func (l *legend) add(name string, thumbnails ...plot.Thumbnailer) {
	if !slices.ContainsFunc(l.entries, func(e legendEntry) bool { return e.name == name }) {
		l.entries = append(l.entries, legendEntry{name, thumbnails})
	}
}

// computeLayout returns the width of an entry, and how many fit in a row.
func (l *legend) computeLayout(width vg.Length) (cell vg.Length, columns int) {
	for _, e := range l.entries {
		cell = max(cell, newTextStyle(10).Width(e.name))
	}
	cell += thumbnailWidth + 2*margin
	return cell, max(1, int(width/cell))
}

func (l *legend) computeHeight(width vg.Length) vg.Length {
	_, columns := l.computeLayout(width)
	return margin + lineHeight*vg.Length((len(l.entries)+columns-1)/columns)
}

func (l *legend) draw(c draw.Canvas) {
	cell, columns := l.computeLayout(c.Size().X)
	for i, e := range l.entries {
		item := plot.NewLegend()
		item.TextStyle.Font, item.ThumbnailWidth, item.Top, item.Left = newTextStyle(10).Font, thumbnailWidth, true, true
		item.Add(e.name, e.thumbnails...)
		item.Draw(draw.Crop(c, cell*vg.Length(i%columns), 0, 0, -margin-lineHeight*vg.Length(i/columns)))
	}
}
