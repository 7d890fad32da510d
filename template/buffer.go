package template

import "bytes"

const chunkSize = 1 << 20

// buffer grows in chunks, so that output which runs away is never copied.
type buffer struct {
	full [][]byte
	last []byte
}

func (b *buffer) hasRoom(p []byte) bool { return len(b.last)+len(p) <= cap(b.last) }

func (b *buffer) write(p []byte) {
	if !b.hasRoom(p) && len(b.last)+len(p) > chunkSize {
		room := cap(b.last) - len(b.last)
		b.full = append(b.full, append(b.last, p[:room]...))
		p = p[room:]
		b.last = make([]byte, 0, max(len(p), chunkSize))
	}
	b.last = append(b.last, p...)
}

func (b *buffer) bytes() []byte {
	if b.full == nil {
		return b.last
	}
	return bytes.Join(append(b.full, b.last), nil)
}
