package amqp

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync/atomic"

	"github.com/hopgate/hopgate/internal/wire"
)

// sieve takes out of incoming messages the headers that the client library cannot read. The
// library would close the connection, with all of its consumers, and again whenever the
// message came back. A message that has lost headers gets [wire.HeaderUnreadable] instead.
type sieve struct {
	net.Conn
	maxSize atomic.Int64 // of a frame's payload, once it has been negotiated
	passed  atomic.Int64 // frames other than heartbeats

	in        *bufio.Reader
	passing   int    // bytes of the current frame that are still to be passed on from in
	rewritten []byte // what is left of a frame that had to be read whole
}

const (
	frameHeadSize = 7 // type, channel and the payload's size; one more byte ends the frame
	contentHeader = 2 // the type of the frame with a message's properties
	heartbeat     = 8 // the type of a heartbeat
	// maxSievedSize is far above any frame_max. The library refuses a larger frame.
	maxSievedSize = 16 << 20
)

func newSieve(conn net.Conn) *sieve { return &sieve{Conn: conn, in: bufio.NewReaderSize(conn, 32<<10)} }

func (s *sieve) Read(p []byte) (n int, err error) {
	if s.passing == 0 && len(s.rewritten) == 0 {
		if err := s.nextFrame(); err != nil {
			return 0, err
		}
	}
	if s.passing == 0 {
		n = copy(p, s.rewritten)
		s.rewritten = s.rewritten[n:]
		return n, nil
	}
	n, err = s.in.Read(p[:min(len(p), s.passing)])
	s.passing -= n
	return n, err
}

func (s *sieve) nextFrame() error {
	head, err := s.in.Peek(frameHeadSize)
	if err != nil {
		return err
	}
	if head[0] != heartbeat {
		s.passed.Add(1)
	}
	size := int(binary.BigEndian.Uint32(head[3:]))
	whole := frameHeadSize + size + 1
	if head[0] != contentHeader || size > maxSievedSize {
		s.passing = whole
		return nil
	}
	maxSize := int(s.maxSize.Load())
	if frame, err := s.in.Peek(min(whole, s.in.Size())); err == nil && len(frame) == whole && size <= maxSize {
		if _, table, _ := splitProperties(frame[frameHeadSize : whole-1]); isReadable(table, true, 0) {
			s.passing = whole
			return nil
		}
	}

	frame := make([]byte, whole)
	if _, err := io.ReadFull(s.in, frame); err != nil {
		return err
	}
	payload := sift(frame[frameHeadSize:whole-1], maxSize)
	s.rewritten = slices.Concat(frame[:3], binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload, frame[whole-1:])
	return nil
}

// sift returns a content header that the library can read, within maxSize.
func sift(payload []byte, maxSize int) []byte {
	before, table, after := splitProperties(payload)
	if table == nil || len(payload) <= maxSize && isReadable(table, true, 0) {
		return payload
	}
	var entries [][]byte
	for rest := table; len(rest) > 0; {
		size := entrySize(rest, true)
		if size < 0 {
			break // nothing says where the next one begins
		}
		if isReadable(rest[:size], true, 0) {
			entries = append(entries, rest[:size])
		}
		rest = rest[size:]
	}
	slices.SortStableFunc(entries, func(a, b []byte) int { return len(a) - len(b) })

	kept := append(append([]byte{byte(len(wire.HeaderUnreadable))}, wire.HeaderUnreadable...), 't', 1)
	for _, entry := range entries[:min(len(entries), maxEntries-1)] {
		if len(before)+4+len(kept)+len(entry)+len(after) <= maxSize {
			kept = append(kept, entry...)
		}
	}
	return slices.Concat(before, binary.BigEndian.AppendUint32(nil, uint32(len(kept))), kept, after)
}

// splitProperties finds the headers' entries in a content header. table is nil if there are none.
func splitProperties(payload []byte) (before, table, after []byte) {
	const flagsAt, hasContentType, hasEncoding, hasHeaders = 12, 0x80, 0x40, 0x20
	at := flagsAt + 2
	if len(payload) < at || payload[flagsAt]&hasHeaders == 0 {
		return payload, nil, nil
	}
	for _, flag := range []byte{hasContentType, hasEncoding} {
		if payload[flagsAt]&flag != 0 && at < len(payload) {
			at += 1 + int(payload[at])
		}
	}
	size := sizedLength(payload[min(at, len(payload)):])
	if size < 0 {
		return payload, nil, nil
	}
	return payload[:at], payload[at+4 : at+size], payload[at+size:]
}

// The library's limits on tables and arrays.
const (
	maxDepth   = 32
	maxEntries = 8192
)

// isReadable reports whether the library can read a table's entries, which are named, or an array's.
func isReadable(entries []byte, named bool, depth int) bool {
	for count := 0; len(entries) > 0; count++ {
		size := entrySize(entries, named)
		if size < 0 || count == maxEntries {
			return false
		}
		value := entries[:size]
		if named {
			value = value[1+int(value[0]):]
		}
		if kind := value[0]; (kind == 'F' || kind == 'A') && (depth == maxDepth || !isReadable(value[5:], kind == 'F', depth+1)) {
			return false
		}
		entries = entries[size:]
	}
	return true
}

// entrySize returns the size of the first entry, or -1 if it is cut short or of an unknown type.
func entrySize(entries []byte, named bool) int {
	at := 0
	if named {
		at = 1 + int(entries[0])
	}
	if at >= len(entries) {
		return -1
	}
	size := -1
	switch entries[at] {
	case 'V':
		size = 0
	case 't', 'b', 'B':
		size = 1
	case 's', 'u':
		size = 2
	case 'I', 'i', 'f':
		size = 4
	case 'D':
		size = 5
	case 'l', 'd', 'T':
		size = 8
	case 'S', 'x', 'A', 'F':
		size = sizedLength(entries[at+1:])
	}
	if size < 0 || at+1+size > len(entries) {
		return -1
	}
	return at + 1 + size
}

// sizedLength returns the length of a value that starts with its size in four bytes, or -1 if it is cut short.
func sizedLength(value []byte) int {
	if len(value) < 4 || uint64(binary.BigEndian.Uint32(value)) > uint64(len(value)-4) {
		return -1
	}
	return 4 + int(binary.BigEndian.Uint32(value))
}
