package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// A JSON file that --resume reads is an object whose last member, "crc32", is the CRC-32 (IEEE) of the bytes before
// that member. The first release wrote no such member. Unknown members are refused, so damage to the key itself
// cannot disable the verification.

const (
	checksumKey  = ",\n  \"crc32\": "
	maxJSONBytes = 1 << 20
)

// formatTrailer returns the checksum member for body, and the end of the object.
func formatTrailer(body []byte) []byte {
	return fmt.Appendf(nil, "%s%d\n}\n", checksumKey, crc32.ChecksumIEEE(body))
}

// writeStoredJSON writes a struct with its checksum to the named file of the job's directory.
func writeStoredJSON[Stored storedSettings | storedEpochs](j *job, name string, value Stored) error {
	object, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	body := bytes.TrimSuffix(object, []byte("\n}"))
	return j.directory.Write(name, append(body, formatTrailer(body)...))
}

// readStoredJSON verifies and decodes the file at path. After a decoding error, value holds the valid members.
func readStoredJSON[Stored storedSettings | storedEpochs](path string) (value Stored, err error) {
	file, err := os.Open(path)
	if err != nil {
		return value, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxJSONBytes))
	if err != nil {
		return value, err
	}
	if index := bytes.LastIndex(content, []byte(checksumKey)); index >= 0 {
		if !bytes.Equal(content[index:], formatTrailer(content[:index])) {
			return value, fmt.Errorf("%s is damaged or was edited: its checksum is wrong", path)
		}
		content = append(content[:index], '}')
	}
	if !json.Valid(content) {
		return value, fmt.Errorf("%s is damaged: it is not valid JSON", path)
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		return value, fmt.Errorf("%s is damaged or was edited: %w", path, err)
	}
	return value, nil
}
