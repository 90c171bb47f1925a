package tensorfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
)

// The checksum is one metadata entry. Its value is checksumTag and eight hexadecimal digits: the CRC-32 (IEEE) of
// all the other bytes of the file. Either the key or the tag identifies the entry, so corruption of one of them
// cannot make the file appear to have no checksum.
const (
	ChecksumKey         = "sagd.checksum"
	checksumTag         = "sagd.crc32:"
	checksumPlaceholder = checksumTag + "00000000"
)

var errChecksum = errors.New("the file is damaged or truncated: its checksum is wrong " +
	"(a program that edits the file must drop the metadata key " + ChecksumKey + ")")

// computeChecksum returns the digits that a file with a valid frame should hold, and the part of data that holds them.
// Both are nil if the header has no intact key and tag.
func computeChecksum(data []byte) (expected, stored []byte) {
	const digitCount = 8
	headerEnd := prefixBytes + int(binary.LittleEndian.Uint64(data))
	_, rest, found := bytes.Cut(data[:headerEnd], []byte(`"`+ChecksumKey+`":"`+checksumTag))
	if !found || len(rest) < digitCount {
		return nil, nil
	}
	start := headerEnd - len(rest)
	sum := crc32.Update(crc32.ChecksumIEEE(data[:start]), crc32.IEEETable, data[start+digitCount:])
	return fmt.Appendf(nil, "%08x", sum), rest[:digitCount]
}

func hasChecksum(metadata map[string]string) bool {
	for key, value := range metadata {
		if key == ChecksumKey || strings.HasPrefix(value, checksumTag) {
			return true
		}
	}
	return false
}
