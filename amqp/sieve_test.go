package amqp

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/hopgate/hopgate/internal/wire"
	"github.com/hopgate/hopgate/test/assert"
)

func sized(content []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), content...)
}

func entry(name string, kind byte, value ...byte) []byte {
	return slices.Concat([]byte{byte(len(name))}, []byte(name), []byte{kind}, value)
}

func nested(depth int) (table []byte) {
	for range depth {
		table = entry("in", 'F', sized(table)...)
	}
	return table
}

// headerFrame has a content type before the headers, and a delivery mode after them.
func headerFrame(entries ...[]byte) []byte {
	payload := slices.Concat(make([]byte, 12), []byte{0xb0, 0, 1, 'j'}, sized(slices.Concat(entries...)), []byte{2})
	return slices.Concat([]byte{contentHeader, 0, 1}, sized(payload), []byte{0xce})
}

type replayedConn struct {
	net.Conn
	from io.Reader
}

func (c replayedConn) Read(p []byte) (int, error) { return c.from.Read(p) }

const testPayloadSize = 16 << 10

func sifted(stream []byte) ([]byte, error) {
	s := newSieve(replayedConn{from: iotest.HalfReader(bytes.NewReader(stream))})
	s.maxSize.Store(testPayloadSize)
	return io.ReadAll(s)
}

func TestSieveTakesOutOnlyWhatCannotBeRead(t *testing.T) {
	good, mark := entry("good", 'S', sized([]byte("kept"))...), entry(wire.HeaderUnreadable, 't', 1)
	list := func(length int) []byte { return entry("list", 'A', sized(bytes.Repeat([]byte{'V'}, length))...) }
	body := slices.Concat([]byte{3, 0, 1}, sized(nested(40)), []byte{0xce})
	for name, c := range map[string]struct {
		header   []byte
		readable bool
	}{
		"the deepest table":   {nested(maxDepth), true},
		"a deeper one":        {nested(maxDepth + 1), false},
		"the longest list":    {list(maxEntries), true},
		"a longer one":        {list(maxEntries + 1), false},
		"an unknown type":     {entry("odd", '?', 1), false},
		"a value cut short":   {entry("short", 'l', 1), false},
		"more than one frame": {entry("large", 'S', sized(make([]byte, 40<<10))...), false},
	} {
		want := headerFrame(mark, good)
		if c.readable {
			want = headerFrame(good, c.header)
		}
		got, err := sifted(slices.Concat(body, headerFrame(good, c.header), body))
		assert.NoError(t, err)
		assert.Equal(t, name, bytes.Equal(got, slices.Concat(body, want, body)), true)
	}
}

func FuzzSieve(f *testing.F) {
	f.Add(nested(40))
	f.Add(entry("list", 'A', sized([]byte("VVt"))...))
	f.Fuzz(func(t *testing.T, table []byte) {
		once, err := sifted(headerFrame(table))
		assert.NoError(t, err)
		twice, err := sifted(once)
		assert.NoError(t, err)
		assert.Equal(t, "what it lets through passes unchanged", bytes.Equal(once, twice), true)
	})
}
