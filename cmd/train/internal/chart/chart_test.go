package chart

import (
	"bytes"
	"image"
	"image/png"
	"math"
	"testing"

	"gonum.org/v1/plot/plotter"
	"pgregory.net/rapid"
)

func TestDegenerateFiguresAreDrawn(t *testing.T) {
	point := []Series{{Name: `$\broken{ 体重`, Points: plotter.XYs{{X: 1, Y: 0}}}}
	for name, panel := range map[string]Panel{
		"no series":    {},
		"one point":    {Series: point},
		"log of zero":  {Series: point, LogY: true},
		"flat surface": {Series: point, Surface: NewSurface(point, func(_, _ float64) float64 { return 1 })},
	} {
		content, err := Figure{Title: point[0].Name, Panels: []Panel{panel}}.PNG()
		if err == nil {
			_, err = png.Decode(bytes.NewReader(content))
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTileImagesPreservesOrientation(t *testing.T) {
	p := image.NewGray(image.Rect(0, 0, 2, 2))
	p.Pix[1] = 100 // top right
	m := tileImages([]*image.Gray{p, p, p}, 2)
	quarter := m.Rect.Dx() / 8
	pixels := map[image.Point]uint8{{1, 1}: 0, {3, 1}: 100, {1, 3}: 0, {7, 1}: 100, {3, 5}: 100, {7, 5}: 255}
	for at, expected := range pixels {
		if actual := m.GrayAt(at.X*quarter, at.Y*quarter).Y; actual != expected {
			t.Errorf("at %v: got %d, expected %d", at, actual, expected)
		}
	}
}

func TestEveryAxisHasSomeTicks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		span := math.Pow(10, rapid.Float64Range(-30, 30).Draw(t, "log span"))
		low := span * rapid.Float64Range(-1000, 1000).Draw(t, "offset")
		if ticks := computeLinearTicks(low, low+span); len(ticks) < 3 || ticks[0].Label == ticks[1].Label {
			t.Errorf("from %v to %v: %v", low, low+span, ticks)
		}
	})
}
