package main

import (
	"github.com/sagd-go/sagd/internal/csvcolumn"
)

// csvFlags holds the flags of the subcommands that read a CSV column or simulate one.
type csvFlags struct {
	Column string `placeholder:"NAME" help:"The column of --data, by name in any letter case or by number from 1."`
	Header *bool  `negatable:"" help:"Whether a first row of numbers, such as 2023, is the header of --data."`

	Separator csvcolumn.Separator `placeholder:"NAME" help:"comma, semicolon, tab, bar, space or none (detected)."`

	N countFlag `name:"n" short:"n" placeholder:"N" help:"How many observations to simulate (${simulated})."`
}

// readColumn returns the selected column of --data, which has no values if there is no --data.
func (s csvFlags) readColumn(j *job) (csvcolumn.Column, error) {
	switch {
	case j.Data == "" && s.Column != "":
		return csvcolumn.Column{}, newUsageError("--column needs --data")
	case j.Data == "" && (s.Header != nil || s.Separator != 0):
		return csvcolumn.Column{}, newUsageError("--header and --separator need --data")
	case j.Data == "":
		return csvcolumn.Column{}, nil
	case s.N != 0:
		return csvcolumn.Column{}, newUsageError("-n is for simulated data, and cannot be combined with --data")
	}
	c, err := csvcolumn.Read(j.Data, csvcolumn.Options{Column: s.Column, Header: s.Header, Separator: s.Separator})
	if err == nil && c.Lines[0] > 2 {
		j.warnf("%s: the values of %q start on line %d, below a title or header", j.Data, c.Name, c.Lines[0])
	}
	return c, err
}
