package mcmc

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"strings"

	"github.com/sagd-go/sagd/internal/ir"
)

// StoredVersion is the first byte of a stored chain. A gob of a storedChain follows it.
// The format has no checksum: the state of a sampler or a solver that embeds it adds one.
const StoredVersion = 1

// storedChain and storedProgress are the stored format. Gob matches fields by name, so none may be renamed.
type storedChain struct {
	Layout   string // from formatFingerprint
	Progress storedProgress
	Vars     []byte // the memory of listStoredNodes, concatenated
}

type storedProgress struct {
	Started, Warm, RowsChecked, Paused                   bool
	Steps, Counted, Replayed, Tuned, NextTune, NextCheck int
	Limit                                                float64
}

func encodeCounters(c counters) storedProgress {
	return storedProgress{
		Started: c.Started, Warm: c.WarmupDone, RowsChecked: c.rowsChecked, Paused: c.midStep,
		Steps: c.Steps, Counted: c.checkedStepCount, Replayed: c.retryCount, Limit: c.momentumLimit,
		Tuned: c.lastAdaptationStep, NextTune: c.nextAdaptationStep, NextCheck: c.nextCheckStep,
	}
}

func decodeCounters(p storedProgress) counters {
	return counters{
		Started: p.Started, WarmupDone: p.Warm, rowsChecked: p.RowsChecked, midStep: p.Paused,
		Steps: p.Steps, checkedStepCount: p.Counted, retryCount: p.Replayed, momentumLimit: p.Limit,
		lastAdaptationStep: p.Tuned, nextAdaptationStep: p.NextTune, nextCheckStep: p.NextCheck,
	}
}

// storedTypeNames are part of the stored format, unlike the results of Type.String.
var storedTypeNames = map[ir.Type]string{ir.Float32: "float32", ir.Float64: "float64"}

// formatFingerprint describes the configuration that a stored chain must match.
func (c *Chain) formatFingerprint() string {
	var out strings.Builder
	s := c.settings
	fmt.Fprintf(&out, "%s with %d rows of %s", s.method.name, c.rowCount, storedTypeNames[c.dtype])
	for _, x := range c.Position {
		lengths := strings.Fields(strings.Trim(fmt.Sprint([]int(x.Shape)), "[]"))
		fmt.Fprintf(&out, ", %s of shape (%s)", x.Name, strings.Join(lengths, ", "))
	}
	fmt.Fprintf(&out, ", StepSize %g, Friction %g and Leapfrogs %d", s.StepSize, s.Friction, s.Leapfrogs)
	return out.String()
}

// MarshalBinary stores all that later steps depend on, adaptation and random state included.
func (c *Chain) MarshalBinary() ([]byte, error) {
	variables := (&ir.Snapshot{Vars: c.listStoredNodes()}).Save()
	out := bytes.NewBuffer([]byte{StoredVersion})
	err := gob.NewEncoder(out).Encode(storedChain{
		Layout: c.formatFingerprint(), Progress: encodeCounters(c.counters), Vars: variables.Bytes,
	})
	return out.Bytes(), err
}

// UnmarshalBinary restores a chain of the same configuration. After an error the chain is unchanged.
func (c *Chain) UnmarshalBinary(data []byte) error {
	if len(data) == 0 {
		return errors.New("the chain's state is empty")
	}
	if data[0] != StoredVersion {
		return fmt.Errorf("the chain's state has format version %d, and this library reads version %d",
			data[0], StoredVersion)
	}
	var stored storedChain
	reader := bytes.NewReader(data[1:])
	if err := gob.NewDecoder(reader).Decode(&stored); err != nil {
		return fmt.Errorf("the chain's state is damaged: %w", err)
	}
	if reader.Len() > 0 {
		return fmt.Errorf("the chain's state is damaged: it has %d trailing bytes", reader.Len())
	}
	variables, fingerprint := (&ir.Snapshot{Vars: c.listStoredNodes()}).Save(), c.formatFingerprint()
	if stored.Layout != fingerprint || len(stored.Vars) != len(variables.Bytes) {
		return fmt.Errorf("the state is of another chain: %s in %d bytes, and not %s in %d",
			stored.Layout, len(stored.Vars), fingerprint, len(variables.Bytes))
	}
	variables.Bytes = stored.Vars
	variables.Restore()
	c.counters = decodeCounters(stored.Progress)
	c.Invalidate()
	return nil
}
