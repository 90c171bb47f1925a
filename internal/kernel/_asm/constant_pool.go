package main

import (
	"bytes"
	byteorder "encoding/binary"
)

type constantPool []byte

// intern returns the offset of data, a multiple of its size, and adds it if it is absent.
func (p *constantPool) intern(data []byte) int {
	at := 0
	for at < len(*p) && !bytes.HasPrefix((*p)[at:], data) {
		at += len(data)
	}
	if at >= len(*p) {
		*p = append(append(*p, make([]byte, at-len(*p))...), data...)
	}
	return at
}

func (p *constantPool) internLanes(c vec, t floatType, n int) int {
	var data []byte
	for i := range n {
		data = append(data, byteorder.LittleEndian.AppendUint64(nil, c.lanes[i%len(c.lanes)])[:t.size]...)
	}
	return p.intern(data)
}

func (p *constantPool) words() (words []uint64) {
	for data := append(*p, make([]byte, 7)...); len(data) >= 8; data = data[8:] {
		words = append(words, byteorder.LittleEndian.Uint64(data))
	}
	return words
}
