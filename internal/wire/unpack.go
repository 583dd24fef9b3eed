package wire

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"slices"
	"strings"
)

// Encoding returns how the body is compressed: "gzip", "deflate", "br", "zstd", or "" if it is
// not. Many producers put a character set into the property, and Spring both, as in "gzip, UTF-8".
func (m *Message) Encoding() string {
	if m.ContentEncoding == "" {
		return ""
	}
	for word := range strings.FieldsFuncSeq(strings.ToLower(m.ContentEncoding), func(r rune) bool { return strings.ContainsRune(",:; ", r) }) {
		if encoding := encodings[word]; encoding != "" {
			return encoding
		}
	}
	if m.Headers.Get("compression") == "application/x-gzip" { // how Celery and Kombu name zlib
		return "deflate"
	}
	return ""
}

var encodings = map[string]string{
	"gzip": "gzip", "x-gzip": "gzip", "application/gzip": "gzip", "application/x-gzip": "gzip",
	"deflate": "deflate", "zlib": "deflate", "br": "br", "zstd": "zstd",
}

// IsPacked reports whether the body is compressed in a way that [Message.Unpack] undoes.
func (m *Message) IsPacked() bool {
	return len(m.Body) > 0 && slices.Contains([]string{"gzip", "deflate"}, m.Encoding())
}

// ErrUnpacksTooLarge means that a body is over its limit once it is unpacked.
var ErrUnpacksTooLarge = errors.New("the body unpacks past its limit")

// Unpack writes out a packed body, and returns its size. It stops one byte past the limit.
func (m *Message) Unpack(to io.Writer, limit int64) (size int64, err error) {
	var from io.Reader = bytes.NewReader(m.Body)
	switch {
	case m.Encoding() == "gzip":
		from, err = gzip.NewReader(from)
	case hasZlibHeader(m.Body): // "deflate" means zlib to Java and Python, and a bare stream to .NET
		from, err = zlib.NewReader(from)
	default:
		from = flate.NewReader(from)
	}
	if err == nil {
		size, err = io.Copy(to, io.LimitReader(from, limit+1))
	}
	if size > limit {
		return size, ErrUnpacksTooLarge
	}
	return size, err
}

// hasZlibHeader follows RFC 1950: the method is 8, and the first two bytes are a multiple of 31.
func hasZlibHeader(body []byte) bool {
	return len(body) >= 2 && body[0]&0x0f == 8 && (int(body[0])<<8|int(body[1]))%31 == 0
}
