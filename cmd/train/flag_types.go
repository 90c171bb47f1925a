package main

import (
	"fmt"
	"math"
	"strconv"
)

// These flag types validate their values while the command line is parsed.

// countFlag is an integer from 1 to ten million.
type countFlag int

func (c *countFlag) UnmarshalText(text []byte) error { return parsePositiveInt((*int)(c), text, 1e7) }

// sizeFlag is an integer from 1 to 16,384, for flags that determine memory use.
type sizeFlag int

func (s *sizeFlag) UnmarshalText(text []byte) error { return parsePositiveInt((*int)(s), text, 1<<14) }

func parsePositiveInt(n *int, text []byte, maxValue int) (err error) {
	if *n, err = strconv.Atoi(string(text)); err != nil || *n < 1 || *n > maxValue {
		return fmt.Errorf("%q is not an integer from 1 to %d", text, maxValue)
	}
	return nil
}

// positiveFlag is a finite positive number.
type positiveFlag float64

func (p *positiveFlag) UnmarshalText(text []byte) error {
	v, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(v > 0) || math.IsInf(v, 0) {
		return fmt.Errorf("%q is not a positive number", text)
	}
	*p = positiveFlag(v)
	return nil
}
