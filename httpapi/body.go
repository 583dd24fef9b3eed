package httpapi

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/problem"
)

var errTooLarge = errors.New("the body is over its limit")

// readBody reads a whole body, unpacked, but never more than limit. Past that it
// fails with errTooLarge.
func readBody(w http.ResponseWriter, r *http.Request, limit config.Size) ([]byte, error) {
	switch encoding := strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity":
		if r.ContentLength > int64(limit) {
			return nil, errTooLarge
		}
		body, err := readAll(w, r.Body, r.ContentLength, limit)
		return body, explainRead(err, "the body did not arrive whole; send it again")
	case "gzip", "x-gzip":
		// Packed bytes have a limit too, since any number of them can unpack to nothing.
		unpacked, err := gzip.NewReader(http.MaxBytesReader(w, r.Body, 2*int64(limit)+4096))
		var body []byte
		if err == nil {
			body, err = readAll(w, unpacked, 0, limit)
		}
		return body, explainRead(err, "Content-Encoding says gzip, but the body is not gzip or did not arrive whole")
	default:
		w.Header().Set("Accept-Encoding", "gzip")
		return nil, problem.New(problem.UnsupportedEncoding, "this Content-Encoding is not supported; send the body as it is, or as gzip")
	}
}

func readAll(w http.ResponseWriter, from io.ReadCloser, expected int64, limit config.Size) ([]byte, error) {
	const onTrust = 256 << 10 // of what Content-Length promises
	body := bytes.NewBuffer(make([]byte, 0, min(max(expected, 0), onTrust)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, from, int64(limit)))
	return body.Bytes(), err
}

func explainRead(err error, broken string) error {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return errTooLarge
	}
	if err != nil {
		return problem.New(problem.InvalidBody, "%s", broken)
	}
	return nil
}
