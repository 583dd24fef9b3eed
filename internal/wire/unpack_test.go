package wire

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"math"
	"testing"
)

func pack[W io.WriteCloser](newWriter func(io.Writer) W, body []byte) []byte {
	var packed bytes.Buffer
	writer := newWriter(&packed)
	_, _ = writer.Write(body) // a buffer cannot fail
	writer.Close()
	return packed.Bytes()
}

func TestUnpackKnowsEachSpelling(t *testing.T) {
	const text = `{"n": 1}`
	gzipped, zlibbed := pack(gzip.NewWriter, []byte(text)), pack(zlib.NewWriter, []byte(text))
	bare := pack(func(w io.Writer) *flate.Writer { f, _ := flate.NewWriter(w, 5); return f }, []byte(text))
	for _, m := range []Message{
		{ContentEncoding: "gzip", Body: gzipped}, {ContentEncoding: "X-GZIP", Body: gzipped},
		{ContentEncoding: "gzip:UTF-8", Body: gzipped}, {ContentEncoding: "gzip, UTF-8", Body: gzipped},
		{ContentEncoding: "deflate", Body: zlibbed}, {ContentEncoding: "deflate", Body: bare}, {ContentEncoding: "zlib", Body: zlibbed},
		{ContentEncoding: "utf-8", Headers: Headers{"compression": "application/x-gzip"}, Body: zlibbed},
	} {
		var got bytes.Buffer
		if _, err := m.Unpack(&got, int64(len(text))); !m.IsPacked() || err != nil || got.String() != text {
			t.Errorf("%s: got %q and %v", m.ContentEncoding, &got, err)
		}
	}
	for _, encoding := range []string{"", "UTF-8", "identity", "br", "zip"} {
		if (&Message{ContentEncoding: encoding, Body: gzipped}).IsPacked() {
			t.Errorf("%q counts as packed", encoding)
		}
	}
}

func TestUnpackStopsAtItsLimit(t *testing.T) {
	member := pack(gzip.NewWriter, make([]byte, 1<<20))
	bomb := Message{ContentEncoding: "gzip", Body: bytes.Repeat(member, 1024)} // of 1 GiB
	var held bytes.Buffer
	if _, err := bomb.Unpack(&held, 1000); !errors.Is(err, ErrUnpacksTooLarge) || held.Len() != 1001 {
		t.Errorf("got %d bytes and %v", held.Len(), err)
	}
}

func TestHeadersAsText(t *testing.T) {
	for want, value := range map[string]any{
		"12.34": Decimal{2, 1234}, "-0.005": Decimal{3, -5}, "7": Decimal{0, 7}, "12345678901": float64(12345678901), "0.1": float32(0.1),
		"[NaN]":            []any{math.NaN()},
		`{"a":[1.5,true]}`: Headers{"a": []any{Decimal{1, 15}, true}},
	} {
		if got := (Headers{"h": value}).Text("h"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
