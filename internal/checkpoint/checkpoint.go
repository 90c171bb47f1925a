// Package checkpoint is the versioned, checksummed envelope of stored state.
//
// An envelope is the magic string "sagd KIND ", one version byte, a gob of the payload, and the big-endian CRC-32
// (IEEE) of all the preceding bytes. Gob matches fields by name, so a payload is a struct that is declared for
// storage alone and whose fields are never renamed.
package checkpoint

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"hash/crc32"
)

// A Format describes the envelopes of one payload type.
type Format[Payload any] struct {
	Kind    string // what is stored, such as "solver"
	Version byte   // the version that is written and read
}

func (f Format[Payload]) magic() []byte { return []byte("sagd " + f.Kind + " ") }

// Encode returns the envelope of payload.
func (f Format[Payload]) Encode(payload Payload) ([]byte, error) {
	buffer := bytes.NewBuffer(append(f.magic(), f.Version))
	if err := gob.NewEncoder(buffer).Encode(payload); err != nil {
		return nil, fmt.Errorf("encoding the state of a %s: %w", f.Kind, err)
	}
	return binary.BigEndian.AppendUint32(buffer.Bytes(), crc32.ChecksumIEEE(buffer.Bytes())), nil
}

// Decode verifies the kind, checksum and version of an envelope, and returns its payload.
func (f Format[Payload]) Decode(data []byte) (payload Payload, err error) {
	body, ok := bytes.CutPrefix(data, f.magic())
	if !ok {
		return payload, fmt.Errorf("the data are not the saved state of a %s", f.Kind)
	}
	if len(body) <= crc32.Size {
		return payload, fmt.Errorf("the saved state is truncated at %d bytes", len(data))
	}
	if body[0] != f.Version {
		return payload, fmt.Errorf("the saved state has format version %d, but this release reads only up to version %d",
			body[0], f.Version)
	}
	if end := len(data) - crc32.Size; crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return payload, fmt.Errorf("the saved state is damaged or truncated: the checksum of its %d bytes is wrong", len(data))
	}
	if err := gob.NewDecoder(bytes.NewReader(body[1:])).Decode(&payload); err != nil {
		return payload, fmt.Errorf("decoding the state of a %s: %w", f.Kind, err)
	}
	return payload, nil
}
