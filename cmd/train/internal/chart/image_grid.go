package chart

import (
	"image"

	scale "golang.org/x/image/draw"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const gridWidth = 520

// An ImageGrid shows greyscale images of one size, in blocks one below the other.
type ImageGrid struct {
	Title, Caption string
	Columns        int
	Blocks         []Block
}

// A Block is a labelled group of images.
type Block struct {
	Label  string
	Images []*image.Gray
}

// PNG draws the grid.
func (s ImageGrid) PNG() ([]byte, error) {
	tilings := make([]*image.Gray, len(s.Blocks))
	var height vg.Length
	for i, b := range s.Blocks {
		tilings[i] = tileImages(b.Images, s.Columns)
		height += lineHeight + dotsToLength(tilings[i].Rect.Dy())
	}
	return renderPage(s.Title, s.Caption, gridWidth, height, func(c draw.Canvas) {
		corner := vg.Point{X: c.Min.X, Y: c.Max.Y}
		for i, m := range tilings {
			c.FillText(newTextStyle(10), corner, s.Blocks[i].Label)
			size := vg.Point{X: dotsToLength(m.Rect.Dx()), Y: dotsToLength(m.Rect.Dy())}
			corner.Y -= lineHeight + size.Y
			c.DrawImage(vg.Rectangle{Min: corner, Max: corner.Add(size)}, m)
		}
	})
}

func dotsToLength(dots int) vg.Length { return vg.Length(dots) * vg.Inch / dotsPerInch }

// tileImages scales each image into a square cell by nearest-neighbour interpolation.
func tileImages(images []*image.Gray, columns int) *image.Gray {
	const gap = 4
	cell := int(vg.Length(gridWidth).Dots(dotsPerInch)) / columns
	rows := (len(images) + columns - 1) / columns
	m := image.NewGray(image.Rect(0, 0, columns*cell, rows*cell))
	scale.Draw(m, m.Rect, image.White, image.Point{}, scale.Src)
	for i, p := range images {
		size := p.Rect.Size()
		size = size.Mul(cell - gap).Div(max(size.X, size.Y))
		corner := image.Pt(i%columns, i/columns).Mul(cell)
		scale.NearestNeighbor.Scale(m, image.Rectangle{Min: corner, Max: corner.Add(size)}, p, p.Rect, scale.Src, nil)
	}
	return m
}
