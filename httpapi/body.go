package httpapi

import (
	"bytes"
	"errors"
	"net/http"
	"strings"

	"github.com/hopgate/hopgate/internal/config"
	"github.com/hopgate/hopgate/internal/problem"
)

// readBody reads a whole body, but never more than limit.
func readBody(w http.ResponseWriter, r *http.Request, limit config.Size) ([]byte, error) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return nil, problem.New(problem.UnsupportedEncoding, "Content-Encoding is not supported; send the body as it is")
	}
	if r.ContentLength > int64(limit) {
		return nil, tooLarge(limit)
	}
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, int64(limit)))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge(limit)
	}
	if err != nil {
		return nil, problem.New(problem.InvalidBody, "the body did not arrive whole; send it again")
	}
	return body.Bytes(), nil
}

func tooLarge(limit config.Size) error {
	return problem.New(problem.TooLarge, "the body is over the limit of %s; send less, or raise the message's max_size", limit)
}
