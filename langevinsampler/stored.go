package langevinsampler

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sagd-go/sagd/internal/checkpoint"
	"github.com/sagd-go/sagd/internal/mcmc"
)

// stateFormat is the envelope of a saved Sampler. Version 1 is a stored chain with no envelope.
var stateFormat = checkpoint.Format[storedSampler]{Kind: "sampler", Version: 2}

// storedSampler is the stored format. Gob matches fields by name, so none may be renamed.
type storedSampler struct {
	Chain  []byte       // from Chain.MarshalBinary
	Bounds [][2]float64 // the lower and upper bound of each latent, which define the chain's coordinates
}

func (s *Sampler) encodeBounds() (bounds [][2]float64) {
	for _, b := range s.model.bounds {
		bounds = append(bounds, [2]float64{b.Lower, b.Upper})
	}
	return bounds
}

// MarshalBinary serialises the chains, their adaptation and their random state, with a format version and a checksum.
func (s *Sampler) MarshalBinary() ([]byte, error) {
	if !s.isInitialised() {
		return nil, prefixError(errUninitialised)
	}
	data, err := s.chain.MarshalBinary()
	if err != nil {
		return nil, prefixError(err)
	}
	return stateFormat.Encode(storedSampler{Chain: data, Bounds: s.encodeBounds()})
}

// UnmarshalBinary restores a Sampler of the same model and settings, which then continues bit for bit.
// It reads the states of all earlier releases. After an error, as for damaged data, the Sampler is unchanged.
func (s *Sampler) UnmarshalBinary(data []byte) error {
	if err := s.restoreChain(data); err != nil {
		return prefixError(err)
	}
	s.nextModeSearch = 0
	return prefixError(s.constrainPlan.Run())
}

func (s *Sampler) restoreChain(data []byte) error {
	if !s.isInitialised() {
		return errUninitialised
	}
	if len(data) == 0 {
		return errors.New("the saved state is empty")
	}
	if data[0] == mcmc.StoredVersion {
		return s.chain.UnmarshalValidated(data)
	}
	stored, err := stateFormat.Decode(data)
	if err != nil {
		return err
	}
	if bounds := s.encodeBounds(); !slices.Equal(stored.Bounds, bounds) {
		return fmt.Errorf("the state is of another chain: its latents have Bounds %v, and not %v", stored.Bounds, bounds)
	}
	return s.chain.UnmarshalBinary(stored.Chain)
}
