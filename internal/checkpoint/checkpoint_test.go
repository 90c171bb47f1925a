package checkpoint

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sagd-go/sagd/internal/corrupt"
)

type payload struct {
	Steps  int
	Values []float64
}

func TestOnlyAnIntactEnvelopeIsDecoded(t *testing.T) {
	format, expected := Format[payload]{Kind: "test", Version: 2}, payload{7, []float64{1.5, -2}}
	data, err := format.Encode(expected)
	if err != nil {
		t.Fatal(err)
	}
	if decoded, err := format.Decode(data); err != nil || !reflect.DeepEqual(decoded, expected) {
		t.Errorf("decoded %v with error %v, expected %v", decoded, err, expected)
	}
	for description, damaged := range corrupt.Copies(data) {
		if _, err := format.Decode(damaged); err == nil {
			t.Errorf("%s was accepted", description)
		}
	}
	for message, other := range map[string]Format[payload]{
		"format version 2":    {Kind: "test", Version: 1},
		"not the saved state": {Kind: "other", Version: 2},
	} {
		if _, err := other.Decode(data); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%+v: error %v, expected %q", other, err, message)
		}
	}
}
